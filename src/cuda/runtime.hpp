// The CUDA runtime's errors and state, in C++ terms.
#pragma once

#include <cuda_runtime_api.h>

namespace warptally::cuda {

// Throws OutOfMemory or std::runtime_error. `doing` completes "CUDA failed while ...".
void check(cudaError_t status, const char* doing);

// Makes a GPU current, and gives the caller's back afterwards.
class CurrentDevice {
 public:
  explicit CurrentDevice(int index) noexcept;
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

 private:
  int previous_ = -1;  // -1 if nothing changed
};

// Lets this thread make calls that a graph capture in progress would otherwise forbid.
class RelaxedCapture {
 public:
  RelaxedCapture() noexcept { cudaThreadExchangeStreamCaptureMode(&other_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&other_); }

 private:
  cudaStreamCaptureMode other_ = cudaStreamCaptureModeRelaxed;
};

// Where a kernel is to run.
struct Queue {
  cudaStream_t stream;
  int num_multiprocessors;
  int shared_bytes_per_block;
};

}  // namespace warptally::cuda
