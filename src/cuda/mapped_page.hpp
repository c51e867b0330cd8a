#pragma once

namespace warptally::cuda {

// A page of host memory that kernels can write. Reading a status from it takes
// no copy, which would be a third of a small call. Pages are borrowed, since pinning one is slow.
class MappedPage {
 public:
  MappedPage();
  MappedPage(const MappedPage&) = delete;
  MappedPage& operator=(const MappedPage&) = delete;
  ~MappedPage();

  [[nodiscard]] void* on_host() const { return page_; }
  [[nodiscard]] void* on_gpu() const { return on_gpu_; }

 private:
  struct Page;
  static inline Page* idle_ = nullptr;  // a linked list

  Page* page_ = nullptr;
  void* on_gpu_ = nullptr;
};

}  // namespace warptally::cuda
