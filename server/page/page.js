// Text reaches the page only as text nodes, and a tree only as an image, so neither can run.

const $ = (selector, within = document) => within.querySelector(selector);
const text = $("#text");

const REASONS = {
  not_english: "not English",
  not_chinese: "not Chinese",
  too_long: "too long",
  unfinished: "the model did not finish",
  unreliable: "the model was unreliable",
};
const VERDICTS = { open: "", accepted: "Accepted", rejected: "Rejected" };

// The checked text, cut into strings and suggestions.
let pieces = [];
// Aborting a request makes the server drop its work.
let pending = new AbortController();

const suggestions = () => pieces.filter((piece) => typeof piece !== "string");
const undecided = () => suggestions().filter(({ state }) => state === "open");
const wording = ({ edit, state }) => (state === "accepted" ? edit.replacement : edit.original);
const count = (number, noun) => `${number || "No"} ${noun}${number === 1 ? "" : "s"}`;

function element(tag, textContent, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent, ...properties });
}

function say(message, hasFailed = false) {
  Object.assign($("#status"), { textContent: message, className: hasFailed ? "failed" : "" });
}

function complain(error) {
  if (error.name !== "AbortError") say(`Error: ${error.message}`, true);
}

function abortPending() {
  pending.abort();
  pending = new AbortController();
}

async function post(path, body) {
  const key = $("#key").value.trim();
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify(body),
    signal: pending.signal,
  });
  if (response.status === 401) {
    $("#key-row").hidden = false;
    $("#key").focus();
  }
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

function clear() {
  abortPending();
  pieces = [];
  for (const id of ["#review", "#edits", "#sentence"]) $(id).replaceChildren();
  for (const id of ["#review-panel", "#tree-panel", "#tree", "#accept-all"]) $(id).hidden = true;
  say("");
}

async function check() {
  clear();
  say("Checking…");
  const response = await post("v1/correct", { text: text.value, types: true });
  const { source, edits, unchecked, sentences } = await response.json();

  // The server's offsets count UTF-8 bytes.
  const bytes = new TextEncoder().encode(source);
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const slice = (start, end) => decoder.decode(bytes.subarray(start, end));
  const copy = (start, end, tag, properties) => {
    pieces.push(slice(start, end));
    $("#review").append(tag ? element(tag, pieces.at(-1), properties) : pieces.at(-1));
  };
  let done = 0;
  for (const part of [...edits, ...unchecked].sort((a, b) => a.start - b.start)) {
    copy(done, part.start);
    if (part.reason) {
      const title = `Not checked: ${REASONS[part.reason]}`;
      copy(part.start, part.end, "span", { className: "unchecked", title });
    } else {
      pieces.push(suggest(part));
    }
    done = part.end;
  }
  copy(done, bytes.length);
  for (const { start, end } of sentences) {
    $("#sentence").append(element("option", slice(start, end)));
  }

  $("#review-panel").hidden = !source;
  $("#tree-panel").hidden = !sentences.length;
  $("#accept-all").hidden = !edits.length;
  const reasons = [...new Set(unchecked.map(({ reason }) => REASONS[reason]))].join(", ");
  const skipped = reasons && ` ${count(unchecked.length, "part")} not checked: ${reasons}.`;
  say(`${count(edits.length, "suggestion")}.${skipped}`);
  $("#edits .accept")?.focus();
}

// Adds an edit's underline to the review, and its card to the list.
function suggest(edit) {
  const card = $("#card").content.firstElementChild.cloneNode(true);
  const mark = element("mark", "", { title: edit.message });
  const suggestion = { edit, card, mark };
  const [original, replacement] = [edit.original, edit.replacement].map(
    (words) => words.trim() || words.replaceAll(" ", "␣"),
  );
  $("del", card).textContent = original;
  $("ins", card).textContent = replacement;
  $(".message", card).textContent = edit.message;
  const action = !original
    ? `Add “${replacement}”`
    : replacement
      ? `Change “${original}” to “${replacement}”`
      : `Remove “${original}”`;
  $("[role=group]", card).ariaLabel = `${action}. ${edit.message}`;

  $(".accept", card).onclick = () => decide(suggestion, "accepted");
  $(".reject", card).onclick = () => decide(suggestion, "rejected");
  $(".undo", card).onclick = () => decide(suggestion, "open");
  mark.onclick = () => focus(suggestion);
  card.addEventListener("focusout", () => mark.classList.remove("current"));
  card.addEventListener("focusin", () => {
    mark.classList.add("current");
    // Scrolling under a pointer would make it miss its button.
    if ($(":focus-visible", card)) reveal(mark);
  });
  show(suggestion, "open");
  $("#review").append(mark);
  $("#edits").append(card);
  return suggestion;
}

// Scrolls the review alone, so that the focused button stays in view.
function reveal(mark) {
  const [box, place] = [$("#review"), mark].map((node) => node.getBoundingClientRect());
  if (place.top < box.top || place.bottom > box.bottom) {
    $("#review").scrollTop += place.top - box.top - box.height / 2;
  }
}

function show(suggestion, state) {
  const { card, mark } = suggestion;
  suggestion.state = card.className = mark.className = state;
  mark.textContent = wording(suggestion);
  $(".verdict", card).textContent = VERDICTS[state];
}

function focus({ card, state }) {
  $(state === "open" ? ".accept" : ".undo", card).focus();
}

function decide(suggestion, state) {
  show(suggestion, state);
  applyDecisions();
  const left = undecided();
  focus(left.find(({ edit }) => edit.start >= suggestion.edit.start) ?? left[0] ?? suggestion);
}

function applyDecisions() {
  text.value = pieces.map((piece) => (typeof piece === "string" ? piece : wording(piece))).join("");
  say(`${count(undecided().length, "suggestion")} left.`);
}

async function showTree() {
  abortPending();
  const sentence = $("#sentence").value;
  const parse = (format) => post("v1/parse", { text: sentence, format });
  const [picture, { sentences }] = await Promise.all([
    parse("svg").then((response) => response.blob()),
    parse("json").then((response) => response.json()),
  ]);
  const image = $("#tree img");
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(picture);
  image.alt = `The dependency tree of “${sentence}”. A table of it follows.`;
  $("#tree tbody").replaceChildren();
  for (const { words } of sentences) {
    for (const { form, upos, relation, head } of words) {
      const cells = [form, upos, relation, words[head - 1]?.form ?? ""];
      $("#tree tbody").insertRow().append(...cells.map((cell) => element("td", cell)));
    }
  }
  $("#tree").hidden = false;
}

for (const [form, action] of [["#form", check], ["#tree-form", showTree]]) {
  $(form).onsubmit = (event) => {
    event.preventDefault();
    action().catch(complain);
  };
}
$("#accept-all").onclick = () => {
  for (const suggestion of undecided()) show(suggestion, "accepted");
  applyDecisions();
};
// Typing moves the offsets, so the suggestions no longer apply.
text.oninput = clear;
text.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("#form").requestSubmit();
};
