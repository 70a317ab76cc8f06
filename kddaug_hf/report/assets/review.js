// The review page. Users' text goes into the page only through `textContent`, so it is never read as HTML.
"use strict";

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const rows = data.rows;
const STORAGE_KEY = `kddaug-review-${data.page}`;
const PARTS = {
  sample: ["Sample", "A random row, to measure precision. Keep it if the question fits the picture and the answer is right."],
  conflicts: ["Conflicts", "Reviewers disagree on this row, so it is left out. Your decision settles it."],
  questions: ["Big questions", "One of the questions behind the most rows. If the question itself is bad, drop it everywhere."],
  doubtful: ["Doubtful", "The teachers disagree here, or are unsure."],
};

// `decisions` and `saved` go by a row's index. `saved` has the last saved decision of each row that ever had one.
let state = { index: 0, decisions: {}, saved: {}, history: [], reviewer: "", reviewerKind: "" };
let isStored = true;

function load() {
  try {
    state = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? state;
  } catch {
    isStored = false;
  }
}

function store() {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(state));
    isStored = true;
  } catch {
    isStored = false;
  }
  show();
}

// What has been decided

// For each row, whether its question or its source question was dropped in this page.
function rowsOfDroppedQuestions() {
  const questions = new Set();
  const sources = new Set();
  rows.forEach((row, index) => {
    const decision = state.decisions[index]?.decision;
    if (decision === "drop question") questions.add(row.question_key);
    if (decision === "drop source question") {
      questions.add(row.question_key).add(row.source_key);
      sources.add(row.source_key);
    }
  });
  return rows.map((row) => questions.has(row.question_key) || sources.has(row.source_key));
}

// For each row, whether it still needs a decision.
function openRows() {
  const isDropped = rowsOfDroppedQuestions();
  return rows.map((row, index) => !state.decisions[index] && !row.is_settled && !isDropped[index]);
}

// Whether the row's source question also stands behind rows with other words.
function hasRewordings(row) {
  if (!row?.source_question) return false;
  return row.source_key !== row.question_key || row.source_rows > row.question_rows;
}

function unsavedCount() {
  const text = (decision) => JSON.stringify(decision ?? null);
  return rows.filter((_, index) => text(state.decisions[index]) !== text(state.saved[index])).length;
}

function describe({ decision, answer }) {
  const words = {
    keep: "kept",
    drop: "dropped",
    fix: `fixed to “${answer}”`,
    "drop question": "question dropped",
    "drop source question": "source question dropped",
  };
  return words[decision];
}

// What the reviewer can do

function goTo(index) {
  state.index = Math.min(Math.max(index, 0), rows.length);
  closeFixing();
  element("row").scrollTo(0, 0);
  element("frame").classList.remove("zoomed", "bright");
  store();
}

function goToNextOpen() {
  const next = openRows().indexOf(true, state.index + 1);
  goTo(next < 0 ? rows.length : next);
}

function decide(decision, answer) {
  const row = rows[state.index];
  if (!row) return;
  state.history.push({ index: state.index, before: state.decisions[state.index] });
  const isUnchanged = decision === "fix" && answer === row.answer;
  state.decisions[state.index] = isUnchanged ? { decision: "keep" } : { decision, answer };
  goToNextOpen();
}

function dropSource() {
  if (hasRewordings(rows[state.index])) decide("drop source question");
}

function undo() {
  const last = state.history.pop();
  if (!last) return;
  state.decisions[last.index] = last.before;
  goTo(last.index);
}

function openFixing() {
  const row = rows[state.index];
  if (!row || row.choices) return;
  element("fixing").hidden = false;
  element("new-answer").value = "";
  element("new-answer").focus();
}

function closeFixing() {
  element("new-answer").blur();
  element("fixing").hidden = true;
}

// The answers that take one key. For a count, that key is the count itself.
function offers(row) {
  if (row.answer_type === "number" && !row.choices) {
    return [..."0123456789"].map((digit) => ({ key: digit, answer: digit }));
  }
  return row.offered.map((answer, position) => ({ key: String(position + 1), answer }));
}

// Enlarges the picture around a point, which is given as shares of its width and height.
function zoom(x = 0.5, y = 0.5) {
  const frame = element("frame");
  frame.classList.toggle("zoomed");
  frame.scrollTo(x * frame.clientWidth, y * frame.clientHeight);
}

function save() {
  const lastSampled = rows.findLastIndex((row, index) => row.part === "sample" && state.decisions[index]);
  const returned = rows.map((row, index) => {
    const decision = state.decisions[index];
    const record = { question: row.question, source_question: row.source_question, row_key: row.row_key };
    if (index <= lastSampled) record.sample = data.sample;
    if (decision) return { ...record, ...decision, choices: row.choices, context: row.context, settles: row.settles };
    // An earlier file may have been applied, so a decision that was saved once must be taken back by name.
    return index in state.saved ? { ...record, decision: "undo" } : record;
  });
  const file = { format: data.format, reviewer: state.reviewer, reviewer_kind: state.reviewerKind, rows: returned };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(file, null, 1)], { type: "application/json" }));
  link.download = `${data.config}-decisions.json`;
  link.click();
  returned.forEach((record, index) => {
    if (record.decision) state.saved[index] = state.decisions[index] ?? null;
  });
  store();
  element("last").textContent = `Saved ${link.download}. Apply it with: kddaug review CORPUS FILE`;
}

// What is shown

function button(label, action, key) {
  const made = document.createElement("button");
  if (key) made.appendChild(document.createElement("kbd")).textContent = key;
  made.append(label);
  made.addEventListener("click", action);
  return made;
}

function show() {
  const row = rows[state.index];
  const open = openRows();
  const unsaved = unsavedCount();
  const last = state.history.at(-1);
  element("row").hidden = !row;
  element("end").hidden = Boolean(row);
  element("no-storage").hidden = isStored;
  element("unsaved").textContent = unsaved ? `(${unsaved} new)` : "";
  element("undo").disabled = !last;
  element("last").textContent = last
    ? `Last: ${describe(state.decisions[last.index])} · ${rows[last.index].question}`
    : "";
  element("reviewer").value = state.reviewer;
  element("reviewer-kind").value = state.reviewerKind;
  showParts(open);
  if (row) showRow(row);
  else showEnd(open);
}

function showParts(open) {
  const tabs = [];
  for (const [part, [title]] of Object.entries(PARTS)) {
    const indices = [...rows.keys()].filter((index) => rows[index].part === part);
    if (!indices.length) continue;
    const left = indices.filter((index) => open[index]);
    const tab = button(`${title} ${indices.length - left.length}/${indices.length}`, () => goTo(left[0] ?? indices[0]));
    tab.setAttribute("aria-current", rows[state.index]?.part === part);
    tabs.push(tab);
  }
  element("parts").replaceChildren(...tabs);
  element("parts").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function showRow(row) {
  const picture = element(`picture-${row.picture}`);
  element("picture").hidden = !picture;
  element("no-picture").hidden = Boolean(picture);
  if (picture) element("picture").src = `data:image/jpeg;base64,${picture.textContent}`;
  element("context").textContent = row.context ?? "";
  element("question").textContent = row.question;
  element("answer").textContent = row.answer;
  element("fix").disabled = Boolean(row.choices);
  element("question-rows").textContent = row.question_rows > 1 ? `all ${row.question_rows} rows` : "its only row";
  element("drop-source").hidden = !hasRewordings(row);
  element("source-rows").textContent = `“${row.source_question}”, with its rewordings: ${row.source_rows} in all`;
  element("offered").replaceChildren(
    ...offers(row).map(({ key, answer }) => button(answer, () => decide("fix", answer), key === answer ? "" : key)),
  );

  let status = "";
  if (state.decisions[state.index]) status = `Your decision: ${describe(state.decisions[state.index])}.`;
  else if (rowsOfDroppedQuestions()[state.index]) status = "You dropped this question.";
  else if (row.is_settled) status = "An earlier review decided this row.";
  element("status").textContent = status;
  element("others").textContent = row.earlier.map((one) => `${one.reviewer ?? "Unnamed"}: ${describe(one)}.`).join(" ");
  const answers = row.question_answers.map(([answer, count]) => `${answer} (${count})`);
  element("spread").textContent = row.question_rows > 1 ? `This question's answers: ${answers.join(", ")}.` : "";
  element("purpose").textContent = `Row ${state.index + 1} of ${rows.length} (${row.image_id}). ${PARTS[row.part][1]}`;
}

function showEnd(open) {
  const made = Object.values(state.decisions);
  const count = (kind) => made.filter((decision) => decision?.decision === kind).length;
  const left = open.filter(Boolean).length;
  element("totals").textContent =
    `Kept: ${count("keep")}. Fixed: ${count("fix")}. Dropped: ${count("drop")}. ` +
    `Questions dropped: ${count("drop question") + count("drop source question")}. Without a decision: ${left}.`;
  element("to-open").hidden = !left;
}

// Keys and buttons

const CONTROLS = [
  { id: "keep", key: "k", action: () => decide("keep") },
  { id: "drop", key: "d", action: () => decide("drop") },
  { id: "fix", key: "f", action: openFixing },
  { id: "drop-question", key: "q", action: () => decide("drop question") },
  { id: "drop-source", key: "a", action: dropSource },
  { id: "undo", key: "u", action: undo },
  { id: "back", key: "arrowleft", action: () => goTo(state.index - 1) },
  { id: "skip", key: "arrowright", action: () => goTo(state.index + 1) },
  { id: "zoom", key: "z", action: () => zoom() },
  { id: "brighten", key: "b", action: () => element("frame").classList.toggle("bright") },
  { id: "save", key: "s", action: save },
  { id: "to-open", action: () => goTo(openRows().indexOf(true)) },
];

function onKey(event) {
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") {
      event.target.blur();
      closeFixing();
    }
    return;
  }
  const key = event.key.toLowerCase();
  // A key that is held down would decide about rows that nobody saw.
  if (event.repeat && !key.startsWith("arrow")) return;
  if (event.ctrlKey || event.metaKey) {
    // Here, people mean these two for the review, not for the browser.
    const action = { z: undo, s: save }[key];
    if (action) {
      event.preventDefault();
      action();
    }
    return;
  }
  const control = CONTROLS.find((one) => one.key === key);
  const offer = rows[state.index] && offers(rows[state.index]).find((one) => one.key === key);
  if (event.altKey || !(control || offer)) return;
  event.preventDefault();
  if (control) control.action();
  else decide("fix", offer.answer);
}

for (const { id, action } of CONTROLS) element(id).addEventListener("click", action);
document.addEventListener("keydown", onKey);
element("picture").addEventListener("click", ({ offsetX, offsetY, target }) => {
  zoom(offsetX / target.clientWidth, offsetY / target.clientHeight);
});
element("fixing").addEventListener("submit", (event) => {
  event.preventDefault();
  const answer = element("new-answer").value.trim();
  if (answer) decide("fix", answer);
});
element("who").addEventListener("input", () => {
  state.reviewer = element("reviewer").value;
  state.reviewerKind = element("reviewer-kind").value;
  store();
});
// Give the keys back to the review.
element("reviewer-kind").addEventListener("change", (event) => event.target.blur());
element("who").addEventListener("submit", (event) => {
  event.preventDefault();
  element("reviewer").blur();
});
// The same page in another tab.
window.addEventListener("storage", (event) => {
  if (event.key !== STORAGE_KEY) return;
  load();
  show();
});
window.addEventListener("beforeunload", (event) => {
  if (!isStored && unsavedCount()) event.preventDefault();
});

element("completions").append(...data.completions.map((answer) => new Option("", answer)));
load();
goTo(state.index || openRows().indexOf(true));
