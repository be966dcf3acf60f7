#include <algorithm>

#include "probes/python/recent_frames.hpp"
#include "probes/python/stack_reader.hpp"

namespace rv::python {
namespace {

constexpr int kMostHeapAttempts = 3;
constexpr int kSightingsToTrust = 16;

// The frames are scattered, so copying them takes longer than many calls last. What helps is that
// a function keeps its frame object between calls, with the link to its caller intact. The chain
// is followed back from the innermost frame, and then proven from the root. A frame counts if it
// is the same in both copies, and either
// - it has always been seen with this function and this caller, so that the link cannot be a
//   mixture of two moments; or
// - it is the innermost, has always been seen with this function, and its caller is of the first
//   kind; or
// - it is executing in both copies, and its caller stood still.
class HeapFrameReader : public StackReader {
 public:
  HeapFrameReader(const Runtime& runtime, CodeCache& codes, ThreadHandle thread)
      : memory_(runtime.memory),
        layout_(runtime.layout),
        codes_(codes),
        thread_(thread),
        frame_size_(layout_.frame_state + 1) {}

  bool read(RawStack& stack, Excerpt* along) override {
    recent_.begin_read();
    bool is_rooted = false;
    for (int attempt = 0; attempt < kMostHeapAttempts; ++attempt) {
      if (!copy(attempt == 0 ? along : nullptr)) return false;
      is_rooted = follow_chain();
      if (!missed_) break;
    }
    if (is_rooted) chain_.swap(candidate_);
    prove(stack, is_rooted);
    stack.shortened = !is_rooted || stack.calls.size() < chain_.size();
    return true;
  }

 private:
  struct Link {
    Address code = 0;
    Address caller = 0;

    bool operator==(const Link&) const = default;
  };
  struct History {
    Link link;
    int sightings = 0;  // With this link, since it last changed.
    int call_line = 0;  // Of the caller, when this frame was last seen to outlast the copies.

    int sightings_of_code = 0;

    bool is_trusted() const { return sightings >= kSightingsToTrust; }
  };
  struct FrameCopy {
    Link link;
    Address globals = 0;
    int instruction = 0;
    bool is_executing = false;
  };
  // The two copies of the frames that change are the nearest in time.
  struct Pass {
    Excerpt trusted;
    Excerpt changing;
  };

  std::optional<FrameCopy> decode(std::string_view bytes) const {
    if (bytes.empty()) return std::nullopt;
    return FrameCopy{{field(bytes, layout_.frame_code), field(bytes, layout_.frame_previous)},
                     field(bytes, layout_.frame_globals),
                     field<int>(bytes, layout_.frame_instruction),
                     field<std::int8_t>(bytes, layout_.frame_state) == layout_.state_executing};
  }

  std::optional<FrameCopy> frame_in(const Pass& pass, Address address) const {
    const std::string_view bytes = pass.changing.find(address, frame_size_);
    return decode(bytes.empty() ? pass.trusted.find(address, frame_size_) : bytes);
  }

  bool copy(Excerpt* along) {
    for (Pass* pass : {&before_, &after_}) {
      pass->trusted.clear();
      pass->changing.clear();
      for (const auto& [address, history] : recent_) {
        (history.is_trusted() ? pass->trusted : pass->changing).add(address, frame_size_);
      }
    }
    state_.clear();
    state_.add(thread_.state, thread_state_size(layout_));
    // The state comes first. Copying a frame slows the thread's next use of it, so the innermost
    // frame would otherwise tend to be one that was just copied.
    memory_.fill(
        {along, &state_, &before_.trusted, &before_.changing, &after_.changing, &after_.trusted});
    const std::string_view state = state_.find(thread_.state, thread_state_size(layout_));
    innermost_ = field(state, layout_.thread_frame);
    return thread_.matches(layout_, state);
  }

  // Returns whether the chain reaches a root.
  bool follow_chain() {
    candidate_.clear();
    missed_ = false;
    bool is_root = true;
    for (Address next = innermost_; next != 0;) {
      auto frame = frame_in(after_, next);
      if (!frame) {
        missed_ = true;
        frame = decode(memory_.bytes(next, frame_size_));
      }
      if (!frame || candidate_.size() == 2 * kMostFrames) return false;
      const Code* code = codes_.find(frame->link.code, frame->globals);
      if (code == nullptr) return false;
      // A generator forgets its caller when it yields.
      is_root = frame->is_executing || !code->is_resumable;
      recent_.see(next);
      candidate_.push_back(next);
      next = frame->link.caller;
    }
    std::ranges::reverse(candidate_);
    return is_root;
  }

  // Without a new chain, the last one is kept as far as it is still executing.
  void prove(RawStack& stack, bool chain_is_new) {
    stack.calls.clear();
    bool is_proven = true;
    bool caller_stood_still = true;
    bool caller_is_trusted = false;
    Address caller = 0;
    for (const Address address : chain_) {
      const auto first = frame_in(before_, address);
      const auto second = frame_in(after_, address);
      if (!first || !second) return;
      History& history = recent_.see(address);
      const bool has_same_code =
          first->link.code == history.link.code && second->link.code == history.link.code;
      const int sightings_of_code = has_same_code ? history.sightings_of_code + 1 : 1;
      if (first->link != second->link || second->link != history.link) history = {second->link};
      history.sightings_of_code = std::min(sightings_of_code, kSightingsToTrust);
      history.sightings = std::min(history.sightings + 1, kSightingsToTrust);

      const bool kept_executing = first->is_executing && second->is_executing;
      const bool outlasted_copies = kept_executing && caller_stood_still;
      const bool is_known_leaf =
          address == chain_.back() && caller_is_trusted && sightings_of_code >= kSightingsToTrust;
      is_proven &= first->link == second->link && second->link.caller == caller &&
                   stack.calls.size() < kMostFrames &&
                   (outlasted_copies || (chain_is_new && (history.is_trusted() || is_known_leaf)));
      caller = address;
      caller_is_trusted = history.is_trusted();
      caller_stood_still = kept_executing && first->instruction == second->instruction;
      if (!is_proven) continue;

      const Code* code = codes_.find(second->link.code, second->globals);
      if (code == nullptr) return;
      if (!stack.calls.empty()) {
        int& call_line = stack.calls.back().line;
        if (outlasted_copies) history.call_line = call_line;
        call_line = history.call_line;
      }
      const int unit = layout_.minor == 9 ? first->instruction / 2 : first->instruction;
      stack.calls.push_back({address, code, code->at(std::max(unit, 0)).line});
    }
  }

  RemoteMemory memory_;
  const Layout& layout_;
  CodeCache& codes_;
  ThreadHandle thread_;
  std::size_t frame_size_;
  RecentFrames<History> recent_;
  std::vector<Address> chain_;  // Outermost first.

  // Of one attempt. The buffers are shared, or a job with many threads would need many.
  static inline thread_local Excerpt state_;
  static inline thread_local Pass before_;
  static inline thread_local Pass after_;
  Address innermost_ = 0;
  std::vector<Address> candidate_;
  bool missed_ = false;  // The copy lacked a frame, which the next will have.
};

}  // namespace

std::unique_ptr<StackReader> make_heap_frame_reader(const Runtime& runtime, CodeCache& codes,
                                                    ThreadHandle thread) {
  return std::make_unique<HeapFrameReader>(runtime, codes, thread);
}

}  // namespace rv::python
