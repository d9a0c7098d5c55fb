#pragma once

#include <sys/stat.h>

#include <string>

// Files as text in which nothing varies from one run to the next, so that two trees can be compared.
namespace beneath::test {

std::string describe_status(const struct stat& status);
// A path from `top`, in quotes. A very long one is only its length.
std::string describe_path(const std::string& top, std::string_view path);
// The mode, attributes and content of a regular file.
std::string describe_file(const std::string& path);
// A line for each entry, at any depth: its status, which entry it is a hard link to, its attributes and its content.
// The owner is given the right to read each one, after its mode has been noted.
std::string list_tree(const std::string& top);

}  // namespace beneath::test
