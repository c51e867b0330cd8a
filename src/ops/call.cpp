#include "ops/call.hpp"

#include "cpu/backend.hpp"
#include "cuda/backend.hpp"

namespace warptally::detail {
namespace {

// A scattered input is packed in pieces of this size, so that its own device needs little room.
constexpr int64_t kPackingBytes = int64_t{16} << 20;

kernels::Axes axes_of(const ArrayView& array) {
  kernels::Axes axes;
  for (size_t axis = array.shape.size(); axis-- > 0;) {
    if (array.shape[axis] == 1) continue;
    if (axes.count == kernels::Axes::kMost) {
      throw std::invalid_argument(
          "an array with gaps and over 16 axes cannot be read here; copy it first");
    }
    axes.axes[axes.count++] = {array.shape[axis], {array.byte_strides[axis]}};
  }
  axes.count = std::max(axes.count, 1);
  return axes;
}

}  // namespace

ArrayView dense_like(ArrayView array, const void* memory, Device device) {
  array.data = memory;
  array.device = device;
  array.byte_swapped = false;
  int64_t stride = kernels::element_bytes(array.type);
  for (size_t axis = array.shape.size(); axis-- > 0; stride *= array.shape[axis])
    array.byte_strides[axis] = stride;
  return array;
}

Call::Call(const RunOptions& options, const ArrayView& first)
    : interrupts_(options.check_interrupt),
      workers_(options.threads, interrupts_),
      unclaimed_stream_(options.stream),
      unclaimed_allocator_(options.allocator) {
  Backend& holder = backend_on(locate(first.device, first.data));
  const Device wanted = options.device;
  const bool stays = wanted.kind == Device::Kind::automatic ||
                     (wanted == Device::cuda() && holder.device().is_cuda());
  backend_ = stays ? &holder : &backend_on(locate(wanted, nullptr));
}

Device Call::locate(Device device, const void* memory) {
  if (!device.is_cuda()) return Device::cpu();
  if (device.index < 0 && memory != nullptr) return cuda::device_holding(memory);
  return cuda::resolve_device(device.index);
}

Backend& Call::backend_on(Device device) {
  std::unique_ptr<Backend>& backend = backends_[device.index];
  if (!backend) {
    backend = device.is_cuda()
                  ? cuda::make_backend(device, std::exchange(unclaimed_stream_, {}),
                                       std::exchange(unclaimed_allocator_, {}), workers_)
                  : cpu::make_backend(workers_);
  }
  return *backend;
}

void* Call::scratch(Backend& backend, int64_t bytes, Place place) {
  return scratch_.emplace_back(backend, bytes, place).data();
}

void Call::move_bytes(Backend& target, void* to, Backend& source, const void* from, size_t bytes) {
  if (&source == &target) return target.copy(to, from, bytes);
  if (!source.device().is_cuda()) return target.upload(to, from, bytes);
  if (!target.device().is_cuda()) return source.download(to, from, bytes);
  std::vector<std::byte> relay(std::min<size_t>(bytes, kPackingBytes));
  for (size_t done = 0; done < bytes; done += relay.size()) {
    const size_t length = std::min(relay.size(), bytes - done);
    source.download(relay.data(), static_cast<const std::byte*>(from) + done, length);
    target.upload(static_cast<std::byte*>(to) + done, relay.data(), length);
  }
}

ArrayView Call::bring(ArrayView array, Backend& target) {
  Backend& source = backend_on(locate(array.device, array.data));
  const int64_t size = array.size();
  if (&source == &target || size == 0) return array;

  const int64_t element_bytes = kernels::element_bytes(array.type);
  int64_t lowest = 0;
  int64_t span = element_bytes;
  bool is_regular = !array.byte_swapped;
  for (size_t axis = 0; axis < array.shape.size(); ++axis) {
    const int64_t reach = (array.shape[axis] - 1) * array.byte_strides[axis];
    lowest += std::min<int64_t>(reach, 0);
    span += std::abs(reach);
    is_regular &= array.byte_strides[axis] % element_bytes == 0;
  }
  if (!is_regular || span / element_bytes > size) return pack(array, target);

  // It has no gaps, in whatever order.
  auto* memory = static_cast<std::byte*>(scratch(target, span));
  move_bytes(target, memory, source, static_cast<const std::byte*>(array.data) + lowest, span);
  array.data = memory - lowest;
  array.device = target.device();
  return array;
}

ArrayView Call::pack(const ArrayView& array, Backend& target) {
  void* memory = scratch(target, array.size() * kernels::element_bytes(array.type));
  pack_into(array, target, memory);
  return dense_like(array, memory, target.device());
}

void Call::pack_into(const ArrayView& array, Backend& target, void* memory) {
  Backend& source = backend_on(locate(array.device, array.data));
  const int64_t size = array.size();
  const int64_t element_bytes = kernels::element_bytes(array.type);
  if (!array.byte_swapped && array.byte_strides == dense_like(array, nullptr, {}).byte_strides)
    return move_bytes(target, memory, source, array.data, size * element_bytes);
  kernels::PackElements task{operand_of(array), axes_of(array), 0, size, memory};
  if (&source == &target) return source.run(task);
  const Buffer<std::byte> piece(source, std::min(size * element_bytes, kPackingBytes));
  for (task.to = piece.data(); task.first < size; task.first += task.count) {
    task.count = std::min(piece.size() / element_bytes, size - task.first);
    source.run(task);
    move_bytes(target, static_cast<std::byte*>(memory) + task.first * element_bytes, source,
               piece.data(), task.count * element_bytes);
  }
}

void* Call::place(const OutputView& output, bool needs_stand_in, Place stand_in) {
  Backend& owner = backend_on(locate(output.device, output.data));
  if ((&owner == backend_ && !needs_stand_in) || output.size == 0) return output.data;
  const int64_t bytes = output.size * kernels::element_bytes(output.type);
  void* memory = scratch(*backend_, bytes, stand_in);
  deliveries_.push_back({memory, &owner, output.data, static_cast<size_t>(bytes)});
  return memory;
}

void Call::deliver() {
  for (const auto& [from, owner, to, bytes] : deliveries_)
    move_bytes(*owner, to, *backend_, from, bytes);
}

void Call::finish() {
  deliver();
  for (const auto& [index, backend] : backends_) backend->finish();
}

void Call::finish_or_detach() {
  if (backends_.size() > 1) return finish();
  deliver();
  backend_->detach();
}

}  // namespace warptally::detail
