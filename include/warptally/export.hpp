#pragma once

// The library hides every symbol but these.
#define WARPTALLY_API __attribute__((visibility("default")))
