#include <stdio.h>

#include "shapes.h"

int main(void) {
  printf("A circle of radius 1 covers %.2f.\n", circle_area(1));
  printf("A 3-4-5 triangle covers %.2f.\n", triangle_area(3, 4, 5));
  return 0;
}
