// The whole public interface. It needs a C++20 compiler, and no CUDA headers.
#pragma once

#include <warptally/accumulators.hpp>
#include <warptally/array.hpp>
#include <warptally/devices.hpp>
#include <warptally/errors.hpp>
#include <warptally/groups.hpp>
#include <warptally/histograms.hpp>
#include <warptally/kmeans.hpp>
#include <warptally/sums.hpp>
