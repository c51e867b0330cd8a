#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "cpu/workers.hpp"

namespace warptally::cpu {

std::unique_ptr<detail::Backend> make_backend(Workers& workers);

}  // namespace warptally::cpu
