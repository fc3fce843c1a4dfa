//! What the machine has to spare.

use std::path::Path;

/// The memory that jobs may use: the least of what is free and of every enclosing cgroup's limit.
pub(super) fn memory() -> u64 {
    memory_under(Path::new("/"))
}

fn memory_under(root: &Path) -> u64 {
    let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    let info = read(&root.join("proc/meminfo"));
    let free = info.lines().find_map(|line| line.strip_prefix("MemAvailable:"));
    let free = free.and_then(|text| text.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    let mut limits: Vec<_> = free.map(|kilobytes| kilobytes << 10).into_iter().collect();
    for line in read(&root.join("proc/self/cgroup")).lines() {
        let (mount, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        let files = groups.map(|group| root.join(mount).join(group).join(file));
        limits.extend(files.filter_map(|file| read(&file).trim().parse::<u64>().ok()));
    }
    limits.into_iter().min().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_limit_of_any_parent_applies() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        write("proc/meminfo", "MemTotal: 9 kB\nMemAvailable:    8 kB\n");
        assert_eq!(memory_under(root.path()), 8192);
        write("proc/self/cgroup", "0::/ci/job\n4:memory:/old/job\n");
        write("sys/fs/cgroup/ci/job/memory.max", "max\n");
        write("sys/fs/cgroup/ci/memory.max", "5000\n");
        assert_eq!(memory_under(root.path()), 5000);
        write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "4000\n");
        assert_eq!(memory_under(root.path()), 4000);
    }
}
