#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/policy/carry/filter.hpp"
#include "launcher/policy/carry/source.hpp"

namespace beneath::carry {

// A file or directory of the home that a variable moves.
struct Moved {
  std::string variable;
  std::string path;
};

// The fresh copies that one table puts in the private home.
class Copies {
 public:
  Copies(policy::View& view, Listings& listings, std::string name, std::span<const Entry> entries,
         std::span<const Moved> moved);

  // Carries what the entries name with "~/" and "$". `doubled` are the files that a program will also read in place.
  Result<> add_entries(bool has_login, const std::vector<std::string>& doubled = {});
  // Also has the copies removed that an earlier run made and this one does not.
  void finish();

  void put(const std::string& path, std::string content, bool is_program = false);
  // The copy's text so far.
  std::string text_of(const std::string& path) const;
  // The user's settings at that path, before they were filtered, or null.
  const Node* original(const std::string& path) const;
  // Filters them, and notes what is left out.
  Node filtered(const Node& settings, const Rule& rule, std::string_view where);

 private:
  struct Copy {
    std::string content;
    bool is_program = false;
  };
  struct Tree {
    std::string name;
    std::vector<std::string> above;  // The directories on the way, against circles.
    std::vector<std::string> left_out;
    std::size_t files = 0;
    std::size_t bytes = 0;
  };

  std::string real_path_of(std::string_view path) const;
  std::string copy_of(std::string_view path) const;
  std::vector<std::string> paths_of(std::string_view place) const;
  void add_file(const std::string& path, const Rule& rule, bool always);
  void add_settings(const std::string& path, const Source* source, const std::string& where, const Rule& rule);
  Node adopted(const Rule& rule) const;
  void add_tree(const std::string& path, const Source& directory, const Rule& rule, Tree& tree);
  Result<> add_variables(std::string_view place, const Entry& entry);

  policy::View& view_;
  Listings& listings_;
  std::string name_;
  std::span<const Entry> entries_;
  std::span<const Moved> moved_;
  std::string home_;
  bool has_login_ = false;
  std::vector<std::string> doubled_;
  std::map<std::string, Copy> copies_;
  std::map<std::string, Node> originals_;
};

// Text without its credentials, and without the lines that the rule calls comments.
std::string cleaned_text(std::string_view text, const Rule& rule, bool& had_credential);

}  // namespace beneath::carry
