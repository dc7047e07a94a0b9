#pragma once
// Includes every distribution.

#include "credence/models/distributions/bounded.h"
#include "credence/models/distributions/correlation.h"
#include "credence/models/distributions/counts.h"
#include "credence/models/distributions/gaussian_mixture.h"
#include "credence/models/distributions/independent.h"
#include "credence/models/distributions/matrix_normal.h"
#include "credence/models/distributions/positive.h"
#include "credence/models/distributions/real_line.h"
#include "credence/models/distributions/restricted.h"
#include "credence/models/distributions/simplex.h"
#include "credence/models/distributions/transformed.h"
