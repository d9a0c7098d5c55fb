#pragma once

#include <span>
#include <string>

#include "front/verify/verifier.hpp"
#include "launcher/launch/helper.hpp"

namespace beneath::verify {

// When there is no report to give: 2 for a mistake of the user's, else 125.
int exit_code_for(const Error& error);

bool all_passed(std::span<const Finding> findings);
std::string findings_table(std::span<const Finding> findings, const Plan& plan);
std::string findings_json(std::span<const Finding> findings);
std::string findings_junit(std::span<const Finding> findings);

std::string diagnosis_table(const Diagnosis& diagnosis);
std::string diagnosis_json(const Diagnosis& diagnosis);

}  // namespace beneath::verify
