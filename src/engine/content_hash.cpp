#include "engine/content_hash.hpp"

#include "decant/core/error.hpp"
#include "decant/core/hash.hpp"
#include "engine/result_folder.hpp"

namespace decant {
namespace {

constexpr Index piece_bytes = Index{4} << 20;

std::string hash_piece(const Path& path, Range piece) {
  const File file(path, File::Mode::read);
  // Read in parts that stay in cache.
  const Blocks parts{piece.size(), 1 << 17};
  std::string bytes(std::min(parts.size, parts.total), '\0');
  std::string digests;
  for (Index part = 0; part < parts.count(); ++part) {
    const Index count =
        file.read(piece.begin + parts[part].begin, std::span(bytes).first(parts[part].size()));
    digests += digest(std::string_view(bytes).substr(0, count));
  }
  return digest(digests);
}

}  // namespace

std::string content_hash(const Context& context, const Path& path) {
  const bool is_folder = is_directory(path);
  if (is_folder) {
    std::string known = context.from_root([&] {
      const ResultFolder folder(path);
      const auto record = folder.record();
      return record && folder.find_altered(*record).empty() ? record->identity.digest() : "";
    });
    if (!known.empty()) return known;
  }
  std::string listing;
  std::vector<std::pair<Path, Range>> pieces;
  for (const Path& file : is_folder ? files_under(path) : std::vector{path}) {
    const Blocks blocks{File(file, File::Mode::read).size(), piece_bytes};
    if (is_folder)
      listing += fmt::format("{} {}\n", file.lexically_relative(path).string(), blocks.total);
    for (Index block = 0; block < blocks.count(); ++block) pieces.emplace_back(file, blocks[block]);
  }
  const auto hash_one = [&](Index piece) {
    const std::string text = hash_piece(pieces[piece].first, pieces[piece].second);
    return std::vector<char>(text.begin(), text.end());
  };
  const std::vector<char> digests = context.gather(
      context.map(std::ssize(pieces), hash_one, "hashing " + path.filename().string()));
  return digest(listing.append(digests.begin(), digests.end()));
}

}  // namespace decant
