#pragma once

#include <map>
#include <string>

#include "decant/core/index.hpp"

namespace decant {

/// Everything that decides a result. Threads, ranks and the names of files are not part of it.
struct Identity {
  std::string step;
  int revision = 0;
  std::map<std::string, std::string> options;
  std::map<std::string, Names> inputs;  ///< Hashes of their content, by role.

  std::string digest() const;
  /// What has changed since `earlier`, in words; empty if nothing has.
  std::string changes_since(const Identity& earlier) const;
};

/// What a finished step leaves in its folder to be recognised by.
struct Record {
  Identity identity;
  std::map<std::string, Indices> files;  ///< Size and time of last change.

  std::string to_json() const;
  /// Throws if `text` is no record.
  static Record from_json(const std::string& text);
};

/// The JSON that a result carries: identity, decant's version and the inputs' paths.
std::string provenance(const Identity& identity, const std::map<std::string, Names>& paths);

}  // namespace decant
