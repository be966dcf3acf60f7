#include <algorithm>
#include <deque>

#include "probes/python/frames/chunk_frame.hpp"
#include "probes/python/frames/recent_frames.hpp"
#include "probes/python/frames/stack_reader.hpp"

namespace rv::python {
namespace {

constexpr std::size_t kUsualChunkSize = 16384;
constexpr std::size_t kLargestChunkRead = 1 << 18;
constexpr std::size_t kMostChunks = 32;
constexpr std::size_t kMargin = 768;  // For calls that begin while the chunk is being copied.
constexpr int kMostAttempts = 3;

// The thread keeps running while it is read, so its frames are copied twice and then checked. The
// walk starts at the root, because the outer frames change least. A frame is accepted only if it is
// proven to be the previous frame's callee, in one of two ways:
// - the caller waits at a call instruction, and the function that it called is the callee's; or
// - the caller is unchanged from the first copy to the second, and the callee is in both.
// Generators' frames and the markers of calls from C lie outside the chunks. They are found by
// following links back from the next frame inside a chunk, or from the innermost frame.
class ChunkFrameReader : public StackReader {
 public:
  ChunkFrameReader(const Runtime& runtime, CodeCache& codes, ThreadHandle thread)
      : memory_(runtime.memory), layout_(runtime.layout), codes_(codes), thread_(thread) {}

  bool read(RawStack& stack, MemoryCopy* extra) override {
    outside_.begin_read();
    stack.calls.clear();
    stack.shortened = true;
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      if (!copy(attempt == 0 ? extra : nullptr)) return false;
      const bool is_whole = walk();
      // Another attempt may only lengthen the stack. Replacing it would bias the profile towards
      // stacks that are easy to read.
      if (!lengthens(stack)) break;
      stack.calls.clear();
      for (const DecodedFrame& decoded : proven_) {
        if (decoded.is_visible()) stack.calls.push_back(decoded.call());
      }
      stack.shortened = !is_whole;
      if (is_whole || !missed_) break;
    }
    return true;
  }

 private:
  struct Chunk {
    Address address;
    std::size_t bytes_to_read;
  };
  struct OutsideFrame {
    bool is_generator = false;
  };
  struct DecodedFrame {
    ChunkFrame frame;
    const CodeObject* code;
    int unit;
    CodeObject::Instruction instruction;

    Operation operation() const { return instruction.operation; }
    bool is_returning() const { return operation() == Operation::Return; }
    bool is_visible() const { return frame.in_generator() || unit >= code->first_traceable; }
    Call call() const { return {frame.address(), code, instruction.line, unit}; }
  };

  ChunkFrame frame_in(const MemoryCopy& memory_copy, Address address) const {
    return {layout_, address, memory_copy.find(address, layout_.frame_locals)};
  }

  bool copy(MemoryCopy* extra) {
    before_.clear();
    state_.clear();
    after_.clear();
    for (const auto& [address, place] : outside_) {
      before_.add(address, layout_.frame_locals);
    }
    for (const Chunk& chunk : chunks_) {
      before_.add(chunk.address, chunk.bytes_to_read);
      after_.add(chunk.address, chunk.bytes_to_read);
    }
    for (const auto& [address, place] : outside_) {
      if (place.is_generator) after_.add(address, layout_.frame_locals);
    }
    state_.add(thread_.state, thread_state_size(layout_));
    memory_.fill({extra, &before_, &state_, &after_});

    const std::string_view state = state_.find(thread_.state, thread_state_size(layout_));
    if (!thread_.matches(layout_, state)) return false;
    missed_ = false;
    links_followed_ = 0;
    late_.clear();
    chunk_ = field(state, layout_.thread_chunk);
    top_ = field(state, layout_.thread_chunk + layout_.thread_chunk_to_top);
    if (layout_.thread_cframe == 0) {
      innermost_ = field(state, layout_.thread_frame);
    } else {
      const Address place = field(state, layout_.thread_cframe) + layout_.cframe_frame;
      const std::string_view copied = before_.find(place, kWord);
      innermost_ = copied.empty() ? memory_.pointer(place) : field(copied, 0);
      outside_.see(place);
    }
    plan_chunks();
    return true;
  }

  // Decides how much of each chunk the next copy will include.
  void plan_chunks() {
    if (chunk_ == 0) return;
    auto current = std::ranges::find(chunks_, chunk_, &Chunk::address);
    const auto previous_of = [&](Address chunk) {
      return field(before_.find(chunk + layout_.chunk_previous, kWord), 0);
    };
    if (current == chunks_.end() ||
        previous_of(chunk_) != (current == chunks_.begin() ? 0 : std::prev(current)->address)) {
      missed_ = true;
      if (!find_chunks()) return;
      current = std::ranges::find(chunks_, chunk_, &Chunk::address);
    }
    for (auto full = chunks_.begin(); full != current; ++full) {
      full->bytes_to_read = std::max(full->bytes_to_read, kUsualChunkSize);
    }
    if (current == chunks_.end()) return;

    const std::size_t used = std::min(top_ - chunk_, kLargestChunkRead);
    missed_ |= used > current->bytes_to_read;
    const std::size_t wanted = std::max(used + kMargin, current->bytes_to_read * 63 / 64);
    current->bytes_to_read = std::min(wanted, std::max(used, kUsualChunkSize));
    chunks_.erase(current + 1, chunks_.end());
  }

  bool find_chunks() {
    std::vector<Chunk> chunks;
    for (Address next = chunk_; next != 0;) {
      const std::string header = memory_.bytes(next, layout_.chunk_data);
      if (header.empty() || chunks.size() > kMostFrames) return false;
      const std::size_t used = layout_.chunk_data + field(header, layout_.chunk_top) * kWord;
      chunks.push_back({next, std::min(used, kLargestChunkRead)});
      next = field(header, layout_.chunk_previous);
    }
    chunks_.assign(chunks.rbegin(), chunks.rbegin() + std::min(chunks.size(), kMostChunks));
    return true;
  }

  // Returns whether the stack is whole.
  bool walk() {
    proven_.clear();
    if (innermost_ == 0) return true;
    const bool reached_end = walk_chunks();
    const bool is_whole =
        last_address() == innermost_ || walk_generators() || walk_unchanged_stack() || reached_end;
    // A frame that is being set up has its new function, but the code of the last call in its
    // place.
    if (proven_.size() > 1 && proven_.back().is_returning() && !is_unchanged(proven_.back().frame))
      proven_.pop_back();
    return is_whole;
  }

  // Returns whether the last frame proven had no callee when it was copied.
  bool walk_chunks() {
    for (const Chunk& chunk : chunks_) {
      const Address data = chunk.address + layout_.chunk_data;
      const bool is_current = chunk.address == chunk_;
      const Address end =
          is_current
              ? top_
              : data + field(before_.find(chunk.address + layout_.chunk_top, kWord), 0) * kWord;
      // The first chunk leaves a slot empty, so that it is never freed.
      Address next = &chunk == &chunks_.front() ? data + kWord : data;
      for (; is_current || next < end; next += proven_.back().code->frame_size) {
        if (proven_.size() >= kMostFrames) return false;
        if (!extend(frame_in(before_, next), next < end)) {
          return is_current && !proven_.empty() && is_in_chunks(innermost_) &&
                 (next >= end || proven_.back().is_returning() || has_returned(next));
        }
      }
    }
    return false;
  }

  bool walk_generators() {
    return !is_in_chunks(innermost_) && collect_generators(innermost_) && prove_generators();
  }

  // The fallback for any other shape of stack. It succeeds only if nothing but the innermost
  // instruction changed between the copies.
  bool walk_unchanged_stack() {
    unchanged_.clear();
    for (Address next = innermost_; next != 0;) {
      const ChunkFrame frame = follow(next);
      if (!frame || ++links_followed_ > 4 * kMostFrames) return false;
      next = frame.previous();
      if (frame.is_marker()) continue;
      const auto decoded = decode(frame);
      if (!decoded || unchanged_.size() == kMostFrames) return false;
      const bool is_innermost = unchanged_.empty();
      if (!(is_innermost ? persisted(frame) : is_unchanged(frame))) return false;
      if (!is_innermost &&
          (decoded->is_returning() || called_another(*decoded, unchanged_.back().frame))) {
        return false;
      }
      unchanged_.push_back(*decoded);
    }
    // The chain must end at the known root. A generator that has just yielded, and a frame that is
    // being set up, also have no caller.
    if (!unchanged_.empty() && !proven_.empty() &&
        unchanged_.back().frame.address() != proven_.front().frame.address()) {
      return false;
    }
    proven_.assign(unchanged_.rbegin(), unchanged_.rend());
    return true;
  }

  bool extend(const ChunkFrame& frame, bool below_top) {
    if (!frame || frame.in_generator() || frame.is_marker()) return false;
    if (!proven_.empty() && names_callee(proven_.back(), frame)) return push(frame);
    return below_top && collect_generators(frame.previous()) && prove_generators() &&
           outlasted_copies(frame) && push(frame);
  }

  // The second way to prove a callee. A frame that has returned stays in memory, so being in both
  // copies proves nothing for such a frame.
  bool outlasted_copies(const ChunkFrame& callee) {
    if (!persisted(callee) || (callee.address() != innermost_ && has_returned(callee.address()))) {
      return false;
    }
    if (proven_.empty()) return true;
    const DecodedFrame& caller = proven_.back();
    return is_unchanged(caller.frame) && !caller.is_returning() && !called_another(caller, callee);
  }

  bool push(const ChunkFrame& frame) {
    const auto decoded = decode(frame);
    if (decoded) proven_.push_back(*decoded);
    return decoded.has_value();
  }

  // Collects the generators that lead from `start` back to the last frame proven.
  bool collect_generators(Address start) {
    generators_.clear();
    for (Address next = start; next != last_address();) {
      if (next == 0 || is_in_chunks(next) || ++links_followed_ > 4 * kMostFrames) return false;
      const ChunkFrame frame = follow(next);
      if (!frame) return false;
      if (!frame.is_marker()) generators_.push_back(frame);
      next = frame.previous();
    }
    return true;
  }

  bool prove_generators() {
    return std::all_of(generators_.rbegin(), generators_.rend(), [&](const ChunkFrame& frame) {
      return frame.in_generator() && proven_.size() < kMostFrames && outlasted_copies(frame) &&
             push(frame);
    });
  }

  // Returns the frame at an address. If the copy lacks it, it is read now, and the next copy will
  // include it.
  ChunkFrame follow(Address address) {
    ChunkFrame frame = frame_in(before_, address);
    if (is_in_chunks(address)) return frame;
    if (!frame) {
      missed_ = true;
      frame = {layout_, address, late_.emplace_back(memory_.bytes(address, layout_.frame_locals))};
    }
    if (!frame || !(frame.is_marker() || frame.in_generator())) return {layout_, address, {}};
    outside_.see(address).is_generator = frame.in_generator();
    missed_ |= frame.in_generator() && !frame_in(after_, address);
    return frame;
  }

  std::optional<DecodedFrame> decode(const ChunkFrame& frame) {
    const auto locate = [&](const CodeObject* code) -> std::optional<DecodedFrame> {
      if (code == nullptr) return std::nullopt;
      const Address start = frame.bytecode_copy() == 0
                                ? frame.code() + layout_.code_bytecode
                                : codes_.bytecode_copy(frame.code(), frame.bytecode_copy());
      const std::int64_t unit = static_cast<std::int64_t>(frame.instruction() - start) / 2;
      if (unit < -1 || unit >= code->units) return std::nullopt;
      return DecodedFrame{frame, code, static_cast<int>(unit), code->at(static_cast<int>(unit))};
    };
    const auto decoded = locate(codes_.find(frame.code(), frame.globals()));
    return decoded ? decoded : locate(codes_.find_afresh(frame.code(), frame.globals()));
  }

  // Returns the two value-stack slots that held the callable when the caller made its call. Empty
  // if the caller is not waiting in a call.
  std::string_view callable_slots(const DecodedFrame& caller, const ChunkFrame& callee) const {
    const Address start = caller.frame.address();
    const Address slots = caller.frame.stack_top();
    const bool is_waiting = caller.operation() == Operation::Call && callee.previous() == start &&
                            !callee.is_flagged_entry() && !callee.in_generator() &&
                            slots >= start + layout_.frame_locals &&
                            slots <= start + caller.code->frame_size - 2 * kWord;
    return is_waiting ? before_.find(slots, 2 * kWord) : std::string_view();
  }

  bool names_callee(const DecodedFrame& caller, const ChunkFrame& callee) const {
    const std::string_view slots = callable_slots(caller, callee);
    return !slots.empty() && (untagged(field(slots, 0)) == callee.function() ||
                              untagged(field(slots, kWord)) == callee.function());
  }

  bool called_another(const DecodedFrame& caller, const ChunkFrame& callee) {
    if (callable_slots(caller, callee).empty() || names_callee(caller, callee)) return false;
    // A class is called through a hidden frame of the interpreter's own.
    const auto decoded = decode(callee);
    return !decoded || decoded->is_visible();
  }

  bool persisted(const ChunkFrame& frame) const {
    return frame_in(before_, frame.address()) &&
           frame.is_same_call(frame_in(after_, frame.address()));
  }

  bool is_unchanged(const ChunkFrame& frame) const {
    return persisted(frame) &&
           frame.instruction() == frame_in(after_, frame.address()).instruction();
  }

  bool has_returned(Address address) {
    const ChunkFrame frame = frame_in(before_, address);
    if (!frame) return false;
    if (frame.code() == 0) return true;  // From 3.14, a frame is cleared as it returns.
    const auto decoded = decode(frame);
    return decoded && decoded->is_returning();
  }

  bool is_in_chunks(Address address) const {
    return std::ranges::any_of(chunks_, [&](const Chunk& chunk) {
      return address - chunk.address < std::max(chunk.bytes_to_read, kUsualChunkSize);
    });
  }

  Address last_address() const { return proven_.empty() ? 0 : proven_.back().frame.address(); }

  bool lengthens(const RawStack& stack) const {
    auto call = stack.calls.begin();
    for (const DecodedFrame& decoded : proven_) {
      if (call == stack.calls.end()) break;
      if (decoded.is_visible() && decoded.code != (call++)->code) return false;
    }
    return call == stack.calls.end();
  }

  RemoteMemory memory_;
  const Layout& layout_;
  CodeCache& codes_;
  ThreadHandle thread_;
  std::vector<Chunk> chunks_;  // Outermost first.
  RecentFrames<OutsideFrame> outside_;

  // These hold one attempt's data. All readers share them, to save memory in a job with many
  // threads.
  static inline thread_local MemoryCopy before_;
  static inline thread_local MemoryCopy state_;
  static inline thread_local MemoryCopy after_;
  static inline thread_local std::deque<std::string> late_;
  static inline thread_local std::vector<DecodedFrame> proven_;
  static inline thread_local std::vector<DecodedFrame> unchanged_;
  static inline thread_local std::vector<ChunkFrame> generators_;
  Address chunk_ = 0;
  Address top_ = 0;
  Address innermost_ = 0;
  bool missed_ = false;  // The copy lacked something that the next one will include.
  std::size_t links_followed_ = 0;
};

}  // namespace

std::unique_ptr<StackReader> make_chunk_frame_reader(const Runtime& runtime, CodeCache& codes,
                                                     ThreadHandle thread) {
  return std::make_unique<ChunkFrameReader>(runtime, codes, thread);
}

}  // namespace rv::python
