#include "ops/call.hpp"

#include "cpu/backend.hpp"
#include "cuda/backend.hpp"

namespace warptally::detail {
namespace {

// A scattered input is packed in pieces of this size, so that its own device needs little room.
constexpr int64_t kPackingBytes = int64_t{16} << 20;

}  // namespace

Call::Call(const RunOptions& options, const Input& first)
    : interrupts_(options.check_interrupt),
      workers_(options.threads, interrupts_),
      unclaimed_stream_(options.stream) {
  Backend& holder = backend_on(locate(first.device, first.matrix.data));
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
                  ? cuda::make_backend(device, std::exchange(unclaimed_stream_, {}), interrupts_)
                  : cpu::make_backend(workers_);
  }
  return *backend;
}

void* Call::scratch(Backend& backend, int64_t bytes) {
  return scratch_.emplace_back(backend, bytes).data();
}

void Call::move_bytes(Backend& target, void* to, Backend& source, const void* from, size_t bytes) {
  if (!source.device().is_cuda()) return target.upload(to, from, bytes);
  if (!target.device().is_cuda()) return source.download(to, from, bytes);
  std::vector<std::byte> relay(std::min<size_t>(bytes, kPackingBytes));
  for (size_t done = 0; done < bytes; done += relay.size()) {
    const size_t length = std::min(relay.size(), bytes - done);
    source.download(relay.data(), static_cast<const std::byte*>(from) + done, length);
    target.upload(static_cast<std::byte*>(to) + done, relay.data(), length);
  }
}

kernels::Matrix Call::bring(const Input& input, Backend& target) {
  const kernels::Matrix& matrix = input.matrix;
  Backend& source = backend_on(locate(input.device, matrix.data));
  if (&source == &target || matrix.num_rows == 0) return matrix;

  const int64_t row_bytes = matrix.num_columns * kernels::element_bytes(matrix.type);
  auto* copy = static_cast<std::byte*>(scratch(target, matrix.num_rows * row_bytes));
  if (matrix.is_dense()) {
    move_bytes(target, copy, source, matrix.data, matrix.num_rows * row_bytes);
  } else {
    const int64_t piece_rows =
        std::min(kernels::ceil_div(kPackingBytes, row_bytes), matrix.num_rows);
    const Buffer<std::byte> piece(source, piece_rows * row_bytes);
    for (int64_t done = 0; done < matrix.num_rows; done += piece_rows) {
      const int64_t length = std::min(piece_rows, matrix.num_rows - done);
      source.run(kernels::PackRows{matrix.slice(done, length), piece.data()});
      move_bytes(target, copy + done * row_bytes, source, piece.data(), length * row_bytes);
    }
  }
  return kernels::Matrix::dense(copy, matrix.type, matrix.num_rows, matrix.num_columns);
}

void* Call::place(const OutputView& output) {
  Backend& owner = backend_on(locate(output.device, output.data));
  if (&owner == backend_ || output.size == 0) return output.data;
  const int64_t bytes = output.size * kernels::element_bytes(output.type);
  void* stand_in = scratch(*backend_, bytes);
  deliveries_.push_back({stand_in, &owner, output.data, static_cast<size_t>(bytes)});
  return stand_in;
}

void Call::finish() {
  for (const auto& [from, owner, to, bytes] : deliveries_) {
    move_bytes(*owner, to, *backend_, from, bytes);
    owner->finish();
  }
  backend_->finish();
}

}  // namespace warptally::detail
