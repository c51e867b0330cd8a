#include "cuda/mapped_page.hpp"

#include <cstddef>
#include <mutex>
#include <utility>

#include "cuda/runtime.hpp"

namespace warptally::cuda {
namespace {

std::mutex idle_mutex;

}  // namespace

struct alignas(4096) MappedPage::Page {
  std::byte bytes[4096 - sizeof(void*)];
  Page* next;
};

MappedPage::MappedPage() {
  const std::scoped_lock lock(idle_mutex);
  if (idle_ == nullptr) idle_ = new Page{};
  // The memory is ours rather than CUDA's, so cudaDeviceReset() can only unpin it.
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, idle_), "pinning memory");
  if (attributes.type == cudaMemoryTypeUnregistered) {
    const RelaxedCapture relaxed;  // another thread may be capturing a graph
    check(cudaHostRegister(idle_, sizeof(Page), cudaHostRegisterMapped | cudaHostRegisterPortable),
          "pinning memory");
    check(cudaPointerGetAttributes(&attributes, idle_), "pinning memory");
  }
  on_gpu_ = attributes.devicePointer;
  page_ = std::exchange(idle_, idle_->next);
}

MappedPage::~MappedPage() {
  const std::scoped_lock lock(idle_mutex);
  page_->next = std::exchange(idle_, page_);
}

}  // namespace warptally::cuda
