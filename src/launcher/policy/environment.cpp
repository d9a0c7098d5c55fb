#include <unistd.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "launcher/policy/view.hpp"

namespace beneath::policy {
namespace {

constexpr std::string_view kPassed =
    // The user, the locale and the terminal.
    "PATH SHELL LANG LANGUAGE LC_ALL LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT LC_MESSAGES "
    "LC_MONETARY LC_NAME LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME TZ TERM COLORTERM TERM_PROGRAM "
    "TERM_PROGRAM_VERSION COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE EDITOR VISUAL PAGER LESS CI "
    "GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_DATE "
    // Which toolchain to use, and how.
    "CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH "
    "SOURCE_DATE_EPOCH JAVA_HOME MAVEN_HOME GOROOT GOTOOLCHAIN RUSTUP_TOOLCHAIN RUSTFLAGS RUST_BACKTRACE NODE_ENV "
    "VIRTUAL_ENV PYTHONPATH PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYENV_VERSION RBENV_VERSION NODENV_VERSION "
    "CONDA_PREFIX CONDA_DEFAULT_ENV CUDA_HOME DOTNET_ROOT LOCALE_ARCHIVE";
constexpr std::string_view kUserNames = "USER LOGNAME";
constexpr std::string_view kCertificates =
    "SSL_CERT_FILE NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO";
constexpr std::string_view kProxies =
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy";

bool is_passed(View& view, std::string_view name, std::string_view value) {
  const Spec& spec = view.spec;
  static const auto passed = split(kPassed, ' ');
  if (is_listed(passed, name)) return true;
  if (is_listed(kUserNames, name)) return !spec.become;
  if (is_listed(kProxies, name)) return spec.net_all && value.find('@') == std::string_view::npos;
  if (!value.starts_with('/')) return false;
  if (name == "SSH_AUTH_SOCK") {
    return std::ranges::any_of(
        spec.allow_socket, [&](const std::string& path) { return trace_links(path).end == trace_links(value).end; });
  }
  const bool online = spec.net_all || !spec.allow_host.empty() || !spec.allow_port.empty();
  return online && is_listed(kCertificates, name) && view.read(std::string(value));
}

}  // namespace

void add_environment(View& view, bool as_root) {
  // As uid 0 tar restores owners, which takes a capability.
  if (as_root) view.set_variable("TAR_OPTIONS", "--no-same-owner");
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    const std::size_t equals = setting.find('=');
    if (equals != std::string_view::npos && is_passed(view, setting.substr(0, equals), setting.substr(equals + 1))) {
      view.spec.env.emplace_back(setting);
    }
  }
  if (variable("PATH").empty()) view.set_variable("PATH", "/usr/local/bin:/usr/bin:/bin");
}

}  // namespace beneath::policy
