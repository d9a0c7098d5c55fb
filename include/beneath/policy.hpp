#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace beneath {

// What the user asked for, beyond the defaults. Each field is the flag of the same name.
struct Policy {
  std::vector<std::string> read;
  std::vector<std::string> write;
  bool read_only = false;
  std::vector<std::string> protect;
  std::vector<std::string> unprotect;
  std::vector<std::string> env;         // NAME or NAME=VALUE
  std::vector<std::string> allow_host;  // HOST[:PORT]
  std::vector<std::uint16_t> allow_port;
  std::vector<std::uint16_t> publish;
  std::vector<std::string> allow_socket;
  bool net_all = false;
  std::optional<std::chrono::milliseconds> timeout;
  std::vector<std::string> profile;
  std::vector<std::string> waive;
  std::string report;
  std::string undo_limit;  // Such as "500M". Empty for the default.
};

enum class Decision { allow, deny, ask };

// One rule of the PermissionGateway. An empty field matches anything.
struct PermissionRule {
  Decision decision = Decision::deny;
  std::string tool;
  std::string action;  // read, write or execute
  std::string target;  // A glob on the resolved path, or a pattern on the command.
};

}  // namespace beneath
