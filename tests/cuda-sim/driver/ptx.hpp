// Reads what a PTX module declares. Its instructions are ignored.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace sim {

struct PtxParameter {
    size_t offset, size, alignment;
    char kind;  // as in Parameter
};

struct PtxEntry {
    std::vector<PtxParameter> parameters;
    size_t argument_bytes = 0;
    size_t max_threads = 0;  // zero without .maxntid
};

struct Ptx {
    int oldest_driver = 0;  // as cuDriverGetVersion counts
    int target = 0;         // 80 for sm_80
    std::map<std::string, PtxEntry> entries;
};

Ptx parse_ptx(const char* source);

}  // namespace sim
