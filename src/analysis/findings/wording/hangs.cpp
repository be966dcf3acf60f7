#include "analysis/findings/wording/wording.hpp"

namespace rv::findings {
namespace {

using Group = HungRanks::Group;
using Part = Group::Part;

std::string place_of(const Group& group) {
  if (group.part == Part::WentOn) return "other work";
  if (!group.code) return "code with no Python stack";
  if (!group.waits) return show(*group.code);
  const std::string& call = group.code->stack.back().function;
  return format("`{}`, called from {}", call == "_engine_run_backward" ? "backward" : call,
                show(*group.code));
}

std::string state_of(const HungRanks& found, const Group& odd) {
  const RankFacts& rank = *odd.first;
  if (odd.part == Part::WentOn) return "was still at work";
  if (odd.part == Part::Stalled) {
    const auto& links = rank.position.chain.links;
    const auto condition = links.empty() ? std::nullopt : links.front().condition;
    return format("was {}{}",
                  rank.position.is_busy ? "still at work"
                  : condition           ? show_condition(*condition)
                                        : "stuck",
                  odd.code ? " in " + place_of(odd) : "");
  }
  const Exit& exit = rank.process.exit;
  if (exit.signal) return format("had been ended by {}", signal_name(*exit.signal));
  if (exit.code) return format("had exited with code {}", *exit.code);
  return rank.end_seconds ? "had ended" : format("was on {}, whose recording stops", found.host);
}

void say_odd_group(const HungRanks& found, const Group& odd, Wording& out) {
  constexpr std::size_t kMostNamed = 3;
  out.names_host = true;
  const std::string rank = out.show_rank(*found.process, found.host);
  const WaitChain& chain = odd.first->position.chain;
  std::string advice;
  if (odd.part == Part::Stalled && chain.leads_somewhere()) {
    out.say("The one that stands out is {}.", rank);
    advice = say_wait_chain(chain, "it", out);
  } else {
    out.say("The one that stands out is {}, which {}.", rank, state_of(found, odd));
    if (!chain.links.empty()) add_native_stack(out.evidence, chain);
  }
  if (odd.ranks.size() > 1)
    out.say("The same goes for {}.", show_ranks({odd.ranks.begin() + 1, odd.ranks.end()}));
  std::vector<std::string> others;
  for (const Group& group : found.groups) {
    if (&group == &odd || others.size() > kMostNamed) continue;
    const char* verb = group.waits ? "waited" : group.ranks.size() == 1 ? "was" : "were";
    others.push_back(others.size() == kMostNamed
                         ? "the rest were elsewhere"
                         : format("{} {} in {}", show_ranks(group.ranks), verb, place_of(group)));
  }
  out.say("{}.", join(others, "; "));
  out.advice =
      odd.part == Part::Gone || odd.waits
          ? "Every rank must make the same collective calls, in the same order. Look for "
            "a branch, an exception or a shorter share of the data on that rank."
          : "Look at that rank first: the others cannot go on without it. `runvitals stacks` shows "
            "every thread. If such a pause is normal, raise --hang-after.";
  if (!advice.empty()) out.advice = advice;
}

void say_timeout(const Diagnosis& ending, Wording& out) {
  const std::string who = show(*ending.process);
  if (ending.error && !ending.error->type.empty()) {
    out.say("Then {} gave up waiting, with {}.", who,
            show(ErrorLine{ending.error->type, ending.error->message}));
    add_error(out.evidence, ending.error);
  } else {
    out.say("Then {} was aborted, probably because a collective timed out.", who);
  }
  out.evidence.set("timed_out_rank", ending.process->rank);
}

}  // namespace

void word(const Hang& found, Wording& out) {
  out.say("The job {} no progress for {}, starting {} into the run.",
          found.goes_on ? "has made" : "made", show_seconds(found.seconds),
          show_seconds(found.since_seconds));
  const auto& links = found.chain.links;
  if (!links.empty()) out.advice = say_wait_chain(found.chain, show(links.front().process), out);
  if (found.may_be_computation) {
    out.add_sentence(links.back().is_overdue
                         ? "Earlier calls there returned far sooner, so it may be an endless loop."
                         : "That may be one long computation.");
  }
  if (found.others_went_on)
    out.say("Most ranks went on, so it may only have been waiting for their results.");
  if (out.advice.empty()) {
    out.advice =
        "`runvitals stacks --native` shows every thread. If such a pause is normal for this job, "
        "raise --hang-after.";
  }
  add_error(out.evidence, found.error);
  out.evidence.set("share", found.share);
  out.evidence.set("last_step", found.last_step);
  add_process(out.evidence, found.process);
  add_stack(out.evidence, found.code);
}

void word(const HungRanks& found, Wording& out) {
  out.say("The job {} no progress for {}, starting {} into the run.",
          found.goes_on ? "has made" : "made",
          show_seconds(found.end_seconds - found.start_seconds), show_seconds(found.start_seconds));
  if (found.odd) {
    say_odd_group(found, found.groups[*found.odd], out);
  } else {
    out.say("All {} ranks were in {}.", found.groups.front().ranks.size(),
            place_of(found.groups.front()));
    out.advice =
        "No rank stands out. If that is a collective, look at the network and the GPUs, and for "
        "ranks that were not recorded. If such a pause is normal, raise --hang-after.";
    const WaitChain& chain = found.groups.front().first->position.chain;
    if (!chain.links.empty()) add_native_stack(out.evidence, chain);
  }
  if (found.timeout) say_timeout(*found.timeout, out);
  if (!found.timeout || !found.timeout->error) add_error(out.evidence, found.error);
  add_process(out.evidence, found.process);
  add_stack(out.evidence, found.code);
  out.evidence.set("share", found.share);
  out.evidence.set("last_step", found.last_step);
  std::vector<Evidence> groups;
  for (const Group& group : found.groups) {
    Evidence& one = groups.emplace_back();
    one.set("ranks", show_numbers(group.ranks));
    one.set("count", group.ranks.size());
    one.set("ended", group.part == Part::Gone);
    one.set("in_collective", group.waits);
    if (group.part == Part::Stalled) add_line(one, group.code);
  }
  out.evidence.set("groups", groups);
}

}  // namespace rv::findings
