#include "sandbox-helper/filter/evaluate.hpp"

#include <cstring>

namespace beneath {

std::uint32_t evaluate_filter(std::span<const sock_filter> program, const seccomp_data& call) {
  std::uint32_t value = 0;
  for (std::size_t at = 0; at < program.size(); ++at) {
    const sock_filter& line = program[at];
    const auto branch = [&](bool taken) { at += taken ? line.jt : line.jf; };
    switch (line.code) {
      case BPF_LD | BPF_W | BPF_ABS:
        if (line.k + sizeof value > sizeof call) return kUnknownAction;
        std::memcpy(&value, reinterpret_cast<const char*>(&call) + line.k, sizeof value);
        break;
      case BPF_ALU | BPF_AND | BPF_K:
        value &= line.k;
        break;
      case BPF_JMP | BPF_JA:
        at += line.k;
        break;
      case BPF_JMP | BPF_JEQ | BPF_K:
        branch(value == line.k);
        break;
      case BPF_JMP | BPF_JGT | BPF_K:
        branch(value > line.k);
        break;
      case BPF_JMP | BPF_JGE | BPF_K:
        branch(value >= line.k);
        break;
      case BPF_JMP | BPF_JSET | BPF_K:
        branch((value & line.k) != 0);
        break;
      case BPF_RET | BPF_K:
        return line.k;
      default:
        return kUnknownAction;
    }
  }
  return kUnknownAction;
}

}  // namespace beneath
