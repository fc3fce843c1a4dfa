#include <math.h>

#include "shapes.h"

double triangle_area(double a, double b, double c) {
  double half = (a + b + c) / 2;
  return sqrt(half * (half - a) * (half - b) * (half - c));
}
