#include "common/plan/plan.hpp"

#include <array>

#include "common/base/text.hpp"
#include "sandbox-helper/filter/filter_variant.hpp"
#include "sandbox-helper/filter/seccomp.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

constexpr int kNewestAbi = 11;

// `lacks` is words from: namespaces, broker, seccomp, getfd, scopes.
Host host_of(int abi, std::string_view lacks) {
  const auto reason = [&](const char* facility) { return contains(lacks, facility) ? cat("why-", facility) : ""; };
  return {.landlock_abi = abi,
          .landlock_scopes = abi >= 6 && !contains(lacks, "scopes"),
          .no_seccomp = reason("seccomp"),
          .no_namespaces = reason("namespaces"),
          .no_broker = reason("broker"),
          .pidfd_getfd = !contains(lacks, "getfd")};
}

std::string mechanisms_of(const Plan& plan) {
  std::vector<std::string> words;
  for (const auto& [used, word] :
       {std::pair(plan.namespaces, "namespaces"), std::pair(plan.network_namespace, "netns"),
        std::pair(plan.broker, "broker"), std::pair(plan.broker_sockets, "sockets"),
        std::pair(plan.broker_network, "network"), std::pair(plan.broker_signals, "signals")}) {
    if (used) words.emplace_back(word);
  }
  return join(words, " ");
}

std::vector<std::string> unheld(const Plan& plan) {
  std::vector<std::string> names;
  for (const Holding& holding : plan.holdings) {
    if (holding.mechanism.empty()) names.emplace_back(name_of(holding.guarantee));
  }
  return names;
}

std::string refusal(const Needs& needs, const Host& host) {
  const auto checked = check_plan(make_plan(needs, host));
  if (checked) return "";
  CHECK(checked.error().code == Code::sandbox_unavailable);
  return checked.error().message;
}

TEST_CASE("each host gets its mechanisms") {
  struct Row {
    const char* like;
    int first_abi, last_abi;
    const char* lacks;
    Needs needs;
    const char* mechanisms;
    const char* unheld = "";
  };
  const Needs open{.net_all = true};
  for (const Row& row : std::initializer_list<Row>{
           {"Debian 12", 2, 5, "", {}, "namespaces netns broker sockets signals"},
           {"Debian 13", 6, 8, "", {}, "namespaces netns broker sockets"},
           {"Linux 7.1", 9, kNewestAbi, "", {}, "namespaces netns broker"},
           {"RHEL 9", 6, kNewestAbi, "scopes", {}, "namespaces netns broker sockets signals"},
           {"--net all", 6, 8, "", open, "namespaces broker sockets"},
           {"Ubuntu 24.04", 2, 5, "namespaces", {}, "broker sockets network signals"},
           {"its HWE kernels", 6, kNewestAbi, "namespaces", {}, "broker sockets network"},
           {"--net all there", 6, 8, "namespaces", open, "broker sockets"},
           {"--net all later", 9, kNewestAbi, "namespaces", open, "broker"},
           {"Docker", 6, kNewestAbi, "namespaces getfd", {}, "broker sockets network"},
           {"--net all in Docker", 6, kNewestAbi, "namespaces getfd", open, "broker sockets"},
           {"WSL2, or Yama 2", 2, kNewestAbi, "broker", {}, "namespaces netns", "protected-names"},
           {"--net all in WSL2", 6, kNewestAbi, "broker", open, "namespaces", "protected-names"},
           {"--net all in old WSL2", 2, 5, "broker", open, "namespaces", "sockets protected-names"},
           {"Docker under Yama 2",
            2,
            8,
            "namespaces broker",
            {},
            "",
            "metadata sockets network processes protected-names"},
           {"the same later", 9, kNewestAbi, "namespaces broker", {}, "", "metadata network processes protected-names"},
           {"no seccomp",
            2,
            kNewestAbi,
            "seccomp",
            {},
            "namespaces netns",
            "metadata sockets network processes protected-names kernel"},
       }) {
    for (int abi = row.first_abi; abi <= row.last_abi; ++abi) {
      INFO(cat(row.like, ", ABI ", abi));
      const Plan plan = make_plan(row.needs, host_of(abi, row.lacks));
      CHECK(mechanisms_of(plan) == row.mechanisms);
      CHECK(join(unheld(plan), " ") == row.unheld);
    }
  }
}

TEST_CASE("a refusal names the guarantee, the cause and the flag") {
  const std::string message = refusal({}, host_of(7, "broker"));
  for (const char* part : {"'protected-names'", "why-broker", "--waive protected-names"})
    CHECK(contains(message, part));
  CHECK(contains(refusal({}, host_of(7, "broker namespaces")), "why-namespaces"));
}

TEST_CASE("without Landlock ABI 2 no waiver runs a command") {
  const Needs everything{.waive = {kGuaranteeNames.begin(), kGuaranteeNames.end()}};
  CHECK(contains(refusal(everything, host_of(0, "")), "no Landlock"));
  CHECK(contains(refusal(everything, host_of(1, "")), "5.19"));
}

TEST_CASE("inside another Beneath nothing is set up twice") {
  Host host = host_of(7, "broker");
  host.nested = true;
  const Plan plan = make_plan({}, host);
  CHECK(mechanisms_of(plan).empty());
  CHECK(unheld(plan).empty());
  CHECK(filter_variant(plan, host) == 0);
}

void check_waivers(Needs needs, const Host& host) {
  const Plan plan = make_plan(needs, host);
  const std::vector<std::string> missing = unheld(plan);
  CHECK(refusal(needs, host).empty() == missing.empty());
  for (const std::string& left_out : missing) {
    needs.waive = missing;
    std::erase(needs.waive, left_out);
    CHECK(refusal(needs, host).ends_with("add --waive " + left_out));
  }
  // A waiver takes away nothing that the host can hold.
  needs.waive = {kGuaranteeNames.begin(), kGuaranteeNames.end()};
  CHECK(refusal(needs, host).empty());
  CHECK(mechanisms_of(make_plan(needs, host)) == mechanisms_of(plan));
  CHECK(unheld(make_plan(needs, host)) == missing);
}

TEST_CASE("on any host, a run needs exactly the waivers of what is not held, and the filter serves the plan") {
  constexpr auto kFacilities = std::to_array({"namespaces", "broker", "seccomp", "getfd", "scopes"});
  for (int abi = 2; abi <= kNewestAbi; ++abi) {
    for (unsigned subset = 0; subset < 1U << kFacilities.size(); ++subset) {
      std::string lacks;
      for (std::size_t bit = 0; bit < kFacilities.size(); ++bit)
        lacks += (subset >> bit & 1) != 0 ? kFacilities[bit] : " ";
      for (const bool net_all : {false, true}) {
        INFO(cat("ABI ", abi, " without ", lacks, net_all ? ", --net all" : ""));
        const Host host = host_of(abi, lacks);
        check_waivers({.net_all = net_all}, host);
        const Plan plan = make_plan({.net_all = net_all}, host);
        const unsigned variant = filter_variant(plan, host);
        CHECK(((variant & kBroker) != 0) == plan.broker);
        if (!plan.broker) continue;
        CHECK(unheld(plan).empty());
        CHECK(((variant & kTrapSignals) != 0) == !host.landlock_scopes);
        CHECK(((variant & kNoNamespaces) != 0) == !plan.namespaces);
        if (abi < 9 || (!plan.namespaces && !net_all)) CHECK((variant & kTrapSockets) != 0);
      }
    }
  }
}

}  // namespace
}  // namespace beneath::test
