#include <sys/file.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "common/base/file.hpp"
#include "common/base/links.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/history/history.hpp"
#include "launcher/history/undo_plan.hpp"
#include "launcher/launch/helper.hpp"

namespace beneath::history {
namespace {

// With the later undos of just these steps, which may have been partial or cut short, and the undos of those.
Result<std::vector<Step>> with_their_undos(const Steps& steps, std::vector<Step> chosen) {
  std::set<journal::StepId> ids;
  for (const Step& step : chosen) ids.insert(step.info.id);
  std::vector<Step> later;
  TRY(steps.each([&](const Step& step) {
    if (!step.info.undoes.empty() && !ids.contains(step.info.id)) later.insert(later.begin(), step);
    return step.info.id > *ids.begin();
  }));
  for (Step& step : later) {
    if (!std::ranges::all_of(step.info.undoes, [&](journal::StepId id) { return ids.contains(id); })) continue;
    ids.insert(step.info.id);
    chosen.push_back(std::move(step));
  }
  std::ranges::sort(chosen, {}, [](const Step& step) { return step.info.id; });
  return chosen;
}

// It may write where the steps could, and has no use for any other grant.
Result<Spec> spec_for(const Workspace& workspace, const std::vector<Step>& steps, const UndoPlan& plan,
                      const std::string& helper) {
  const Policy usual = TRY(load_settings(workspace, {}, {})).policy;
  Settings settings{{.protect = usual.protect, .waive = usual.waive, .undo_limit = usual.undo_limit}};
  std::set<std::string> places;
  for (const Step& step : steps) {
    places.insert(step.header.places.begin(), step.header.places.end());
    for (const std::string& glob : step.header.unprotect) {
      if (std::ranges::count(settings.policy.unprotect, glob) == 0) settings.policy.unprotect.push_back(glob);
    }
  }
  for (const std::string& place : places) {
    const auto needs_it = [&](const journal::Order& order) {
      return is_within(place, order.path) || is_within(place, order.source);
    };
    if (std::ranges::none_of(plan.orders, needs_it)) continue;
    const Route route = trace_links(place);
    if (route.exists && route.links.empty()) settings.policy.write.push_back(place);
  }
  Spec spec = TRY(compile_spec(workspace, settings, helper));
  if (spec.undo.limit == 0) spec.undo.limit = kUsualUndoLimit;
  // The private home belongs to the sandboxes that may be running.
  spec.seeds.clear();
  return spec;
}

Result<Outcome> carry_out(const Spec& spec, const journal::Orders& orders, const std::string& program) {
  const auto helper = TRY(Helper::start(spec, program));
  if (!helper->plan().broker) {
    return fail(Code::sandbox_unavailable, cat("this host has no broker, and so no undo: ", helper->host().no_broker));
  }
  const Fd file(::memfd_create("orders", MFD_CLOEXEC));
  TRY(write_all(file.get(), wire::encode(orders)));
  ::lseek(file.get(), 0, SEEK_SET);
  Job job = TRY(helper->spawn_undo(file.get()));
  Outcome outcome = TRY(job.wait());
  if (outcome.exit_code() == 0) return outcome;
  if (outcome.end != Outcome::End::exited) return fail(Code::helper_failed, "the undo was cut short; ask for it again");
  return fail_errno("nothing was undone, since the undo could not be recorded", outcome.status);
}

Failure nothing_to_undo(const Workspace& workspace, const std::string& helper) {
  const auto spec = compile_spec(workspace, {}, helper);
  const auto found = spec ? diagnose(*spec, helper) : Failure(spec.error());
  if (found && !found->host.no_broker.empty()) {
    return fail(Code::sandbox_unavailable, cat("this host has no broker, and so no undo: ", found->host.no_broker));
  }
  return fail(Code::not_found, cat("there is nothing to undo in ", workspace.root));
}

}  // namespace

Result<UndoResult> undo(const Workspace& workspace, const UndoRequest& request, const std::string& helper) {
  const Steps steps = TRY(Steps::open(workspace.root));
  if (steps.store() >= 0 && ::flock(steps.store(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return fail(Code::busy, "another undo is under way in this workspace");
  }
  TRY(steps.end_running());
  const std::vector<Step> chosen = TRY(choose_steps(steps, request.choice));
  if (chosen.empty()) return nothing_to_undo(workspace, helper);
  if (request.choice.step && chosen[0].info.undone) {
    return fail(Code::invalid_arguments, cat("step ", chosen[0].info.id, " is undone already"));
  }
  const std::vector<Step> all = TRY(with_their_undos(steps, chosen));
  Replay replay(steps);
  for (const Step& step : all) TRY(replay.add(step));
  std::vector<std::string> paths;
  paths.reserve(request.paths.size());
  for (const std::string& path : request.paths) paths.push_back(normalize(join_path(workspace.root, path)));
  UndoPlan plan = plan_undo(replay, paths);
  if (!paths.empty() && !plan.found_any) {
    return fail(Code::not_found,
                cat("step ", chosen.back().info.id, " has left nothing to undo at ", join(paths, ", ")));
  }

  const auto shown = [&](const std::string& path) {
    return std::string(relative_to(workspace.root, path).value_or(path));
  };
  UndoResult result;
  journal::Orders orders{.only_some_paths = !paths.empty()};
  for (const Step& step : chosen) {
    result.steps.push_back(step.info);
    orders.undoes.push_back(step.info.id);
  }
  if (!request.force && !plan.changed_since.empty()) {
    std::ranges::transform(plan.changed_since, std::back_inserter(result.changed_since), shown);
    return result;
  }
  const Spec spec = TRY(spec_for(workspace, all, plan, helper));
  orders.list = std::move(plan.orders);
  const Outcome outcome = TRY(carry_out(spec, orders, helper));
  if (!outcome.journal.steps.empty()) result.own_step = outcome.journal.steps[0];
  std::map<std::string, std::string> misses;
  for (UndoResult::Miss& miss : plan.not_restored) misses.emplace(miss.path, std::move(miss.why));
  // An order that was refused at first may have gone through once a directory was opened.
  std::set<std::string_view> failed;
  for (const Denial& denial : outcome.denials) {
    if (denial.operation == "undo") failed.insert(denial.target);
  }
  // The first word on a path names the rule, if one refused it.
  for (const Denial& denial : outcome.denials) {
    const bool stands = failed.contains(denial.target) || outcome.more_denials > 0;
    if (stands && !denial.rule.empty()) misses.emplace(denial.target, denial.rule);
  }
  for (auto& [path, why] : misses) result.not_restored.push_back({shown(path), std::move(why)});
  if (const JournalReport& report = outcome.journal; report.unsaved > 0) {
    result.not_restored.push_back(
        {shown(report.first_unsaved), cat("what the undo replaced there was not saved: ", report.why_unsaved)});
  }
  if (outcome.more_denials > 0) result.not_restored.push_back({cat(outcome.more_denials, " more"), "too many to list"});
  return result;
}

}  // namespace beneath::history
