"use strict";
// The heading, the findings and the main figures.

function showHeading() {
  const { title, name, tags, setup, command, outcome, state, started, directory, version } = data.run;
  const date = { day: "numeric", month: "short", year: "numeric", timeZoneName: "short" };
  document.title = `${name || title} · runvitals`;
  byId("name").textContent = name;
  byId("labels").append(
    ...tags.map(([key, value]) => make("li", { class: "tag" }, `${key}=`, make("b", {}, value))),
    ...setup.map(([key, value]) => make("li", {}, `${key} `, make("b", {}, value))));
  Object.assign(byId("command"), { textContent: title, title: command });
  byId("outcome").className = state;
  byId("outcome").textContent = outcome + (started ? ` Started ${showWallTime(started, date)}.` : "");
  byId("origin").textContent = `Made by runvitals ${version} from ${directory}`;
}

// Shows text between backquotes as code. Messages quote the job's names in that way.
const withCode = (text) =>
  text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? make("code", {}, part) : part));

function stackDetails(title, stack) {
  const item = ({ name, place, own, guess }) =>
    make("li", { class: classes({ own }) }, make("b", {}, name), `  ${place}`, guess && "  (a guess)");
  return make("details", {},
    make("summary", {}, `${title}, innermost first`),
    make("ol", {}, stack.map(item).reverse()));
}

function findingCard(finding, jumpTo) {
  return make("article", { class: `card finding ${finding.severity}` },
    make("div", { class: "bar" },
      make("span", { class: "severity" }, finding.severity),
      make("h2", {}, finding.id),
      !finding.active && make("span", { class: "quiet" }, "has passed"),
      linkButton(`Show ${showRange(finding)}`, () => jumpTo(finding))),
    make("p", {}, withCode(finding.message)),
    finding.advice && make("p", { class: "advice" }, make("b", {}, "What to do: "), withCode(finding.advice)),
    finding.stack.length > 0 && stackDetails("Stack", finding.stack),
    finding.nativeStack.length > 0 && stackDetails("Native stack", finding.nativeStack));
}

function showFindings(jumpTo) {
  const atFirst = 4;
  const list = byId("findings");
  const cards = data.findings.map((finding) => findingCard(finding, jumpTo));
  if (cards.length === 0) {
    list.append(make("p", { class: "card finding finished" }, "No findings in what was measured."));
  }
  list.append(...cards.slice(0, atFirst));
  if (cards.length <= atFirst) return;
  const rest = cards.slice(atFirst);
  const more = make("button", {}, `Show ${rest.length} more`);
  more.addEventListener("click", () => {
    more.replaceWith(...rest);
    const unlisted = data.findingCount - cards.length;
    if (unlisted) list.append(make("p", {}, withCode(`\`runvitals summary --json\` has ${unlisted} more.`)));
    rest[0].querySelector("button").focus();
  });
  list.append(more);
}

function showTiles() {
  for (const [label, value, detail] of data.tiles) {
    byId("tiles").append(
      make("div", {}, make("dt", {}, label), make("dd", {}, value, detail && make("small", {}, detail))));
  }
}
