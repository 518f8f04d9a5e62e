"use strict";
// Users' text only ever becomes a text node.
const $ = (id) => document.getElementById(id);
const sheet = JSON.parse($("sheet").textContent);
const rows = sheet.rows;
const PROGRESS = `cppol:${rows[0]?.[0]}`; // an item belongs to one sheet of one monitor
const LABELER = "cppol:labeler";
const SHOWN = 30; // options at once, so that a key is answered quickly however many there are

function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function keep(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
  } catch {
    $("forgets").hidden = false;
  }
}

let answers = recall(PROGRESS) ?? {}; // by item: the label, who gave it, and whether it is a new name
let labeler = recall(LABELER);
let at = 0, options = [], chosen = -1, showAll = false, unsaved = false;

// Searching

const plain = (text) =>
  text.normalize("NFKD").replace(/[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]/g, "").toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}]+/gu, " ").trim();

function searchable(entry) {
  const key = plain(entry.name), words = plain(entry.name.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")).split(" ");
  const initials = words.map((word) => [...word][0]).join("");
  const texts = [words.join(" "), plain(entry.about ?? ""), plain((entry.examples ?? []).join(" "))];
  return { ...entry, label: entry.name, key, initials, texts: texts.map((_, n) => ` ${texts.slice(0, n + 1).join(" ")}`) };
}

const classes = sheet.classes.map(searchable);
const byName = new Map(classes.map((one) => [one.name, one]));
const newName = (name) => ({ ...searchable({ name }), isNew: true });

function newNames() {
  const own = Object.values(answers).filter(([label, , isNew]) => isNew && label !== sheet.unnamed);
  const names = [...sheet.names, ...own.map(([label]) => label)];
  return [...new Map(names.map((name) => [plain(name), name])).values()].map(newName);
}

// The first test that fits, or -1. The order is the same for every row, so no answer is favoured.
function rank(entry, typed, key, starts) {
  if (entry.name === typed) return 0;
  if (!key) return entry.name.includes(typed) ? 6 : -1;
  const within = (text) => starts.every((start) => text.includes(start));
  return [
    () => false,
    () => entry.key === key,
    () => key.length > 1 && entry.initials === key,
    () => entry.key.startsWith(key),
    () => within(entry.texts[0]),
    () => entry.initials.startsWith(key),
    () => entry.key.includes(key),
    () => within(entry.texts[1]),
    () => within(entry.texts[2]),
    () => /[^\p{sc=Latin}\s\d]/u.test(key) && entry.texts[2].includes(key), // scripts without spaces
  ].findIndex((fits) => fits());
}

function matches(entries, typed) {
  const key = plain(typed), starts = key.split(" ").map((word) => ` ${word}`);
  const ranked = entries.map((entry) => [rank(entry, typed, key, starts), entry]).filter(([place]) => place >= 0);
  return ranked.sort((a, b) => a[0] - b[0]).map(([, entry]) => entry);
}

function optionsFor(typed) {
  if (!typed) return classes;
  if (typed === "?") {
    const gap = { name: "Cannot tell", label: sheet.gap, about: "Not even whether it fits a class." };
    return [gap, ...classes.filter((one) => one.name === "?")];
  }
  const wantsNew = typed.startsWith("+") && !byName.has(typed), name = wantsNew ? typed.slice(1).trim() : typed;
  const unnamed = { name: "Something new", label: sheet.unnamed, isNew: true, about: "Type a name for it, or press Enter for none." };
  if (!name) return [unnamed, ...newNames()];
  const found = matches(wantsNew ? newNames() : [...classes, ...newNames()], name);
  const taken = plain(name) === "" || [...found, ...classes].some((one) => one.key === plain(name));
  const own = taken ? [] : [{ name, label: name, isNew: true, about: "Something new, under this name." }];
  if (wantsNew) return found.length || own.length ? [...found, ...own] : [unnamed];
  // The best match is followed by the classes that it is often confused with.
  const near = (found[0]?.near ?? []).filter((other) => byName.has(other));
  const rest = found.slice(1).filter((one) => !near.includes(one.name));
  const together = near.map((other) => ({ ...byName.get(other), besides: true }));
  return [...found.slice(0, 1), ...together, ...rest.slice(0, SHOWN - 5), ...own];
}

// Drawing

function element(tag, text, className = "") {
  const made = Object.assign(document.createElement(tag), { textContent: text, className });
  made.dir = "auto";
  return made;
}

function drawOptions() {
  const items = (showAll ? options : options.slice(0, SHOWN)).map((option, place) => {
    const item = Object.assign(document.createElement("li"), { id: `option-${place}`, className: option.besides ? "near" : "" });
    item.setAttribute("role", "option");
    item.setAttribute("aria-selected", place === chosen);
    item.append(element("b", option.name));
    if (option.besides || option.isNew) item.append(element("span", option.isNew ? "new" : "often confused", "tag"));
    if (option.about) item.append(element("p", option.about));
    const examples = (option.examples ?? []).slice(0, place === chosen ? 8 : option.besides ? 2 : 1);
    item.append(...examples.map((text) => element("p", text, "example")));
    item.addEventListener("click", () => answer(option));
    return item;
  });
  $("options").replaceChildren(...items);
  $("query").setAttribute("aria-activedescendant", items[chosen]?.id ?? "");
  $("options").scrollTop = chosen > 0 ? items[chosen].offsetTop - items[0].offsetTop - $("options").clientHeight / 3 : 0;
  $("all").hidden = items.length === options.length;
  $("all").textContent = `Show all ${options.length}`;
}

function search(typed = $("query").value) {
  if ($("query").value !== typed) $("query").value = typed;
  options = optionsFor(typed.trim());
  chosen = typed.trim() && options.length ? 0 : -1;
  showAll = false;
  drawOptions();
}

const answerOf = (place) => answers[rows[place]?.[0]];
const inWords = ([label]) => (label === sheet.gap ? "Cannot tell" : label === sheet.unnamed ? "Something new" : label);

function firstOpen(from = 0) {
  const open = rows.map((_, place) => place).filter((place) => !answerOf(place));
  return open.find((place) => place >= from) ?? open[0] ?? rows.length;
}

function go(place) {
  at = Math.max(0, Math.min(place, rows.length));
  const named = labeler !== null, finished = at === rows.length, count = Object.keys(answers).length;
  $("hello").hidden = named;
  $("work").hidden = !named || finished;
  $("done").hidden = !named || !finished;
  $("saved").hidden = true;
  $("who").hidden = !named;
  $("who").textContent = labeler || "No name";
  $("count").textContent = `${count} of ${rows.length}`;
  $("progress").value = count;
  $("save").disabled = !count;
  if (!named || finished) return $(named ? "finish" : "labeler").focus();
  const [, id, ...cells] = rows[at];
  const shown = sheet.show.length ? sheet.show.map((name, n) => [name, cells[n]]) : [["id", id]];
  $("id").textContent = sheet.show.length ? `id ${id}` : "";
  $("cells").replaceChildren(...shown.flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
  $("cells").scrollTop = 0;
  $("place").value = at + 1;
  $("back").disabled = at === 0;
  $("next").disabled = !answerOf(at);
  $("given").replaceChildren(...(answerOf(at) ? ["Your answer: ", element("bdi", inWords(answerOf(at)))] : []));
  $("last").replaceChildren(...(answerOf(at - 1) ? ["Before: ", element("bdi", inWords(answerOf(at - 1)))] : []));
  search("");
  $("query").focus({ preventScroll: true });
}

// Answering and saving

function answer(option) {
  // The page may be open in another tab too.
  answers = { ...answers, ...recall(PROGRESS), [rows[at][0]]: [option.label, labeler, Boolean(option.isNew)] };
  keep(PROGRESS, answers);
  unsaved = true;
  go(firstOpen(at + 1));
}

const onward = () => answerOf(at) && go(at + 1 < rows.length ? at + 1 : firstOpen());

// An apostrophe keeps a spreadsheet from running a cell as a formula.
const inert = (cell) => (/^\s*[-=+@]/.test(cell) && !/^-[\d.]+$/.test(cell) ? `'${cell}` : cell);
const slug = (text) => text.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 30).replace(/^-|-$/g, "");

function save() {
  answers = { ...answers, ...recall(PROGRESS) };
  const lines = rows.map(([item, id]) => [item, id, answers[item]?.[0] ?? "", answers[item]?.[1] ?? ""]);
  const quoted = (cell) => `"${inert(cell).replaceAll('"', '""')}"`;
  const text = [["item", "id", "label", "labeler"], ...lines].map((line) => `${line.map(quoted).join(",")}\r\n`).join("");
  const parts = [slug(sheet.monitor), sheet.request, rows[0][0].split("-").pop(), slug(labeler ?? "")];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  link.download = `${parts.filter(Boolean).join("-")}.csv`;
  link.click();
  unsaved = false;
  $("saved").hidden = false;
  $("saved").replaceChildren("Put ", element("code", link.download), " from your downloads in the labels/ folder, over any earlier copy.");
}

$("query").addEventListener("input", () => search());
$("query").addEventListener("keydown", (event) => {
  const empty = !$("query").value, step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || event.altKey || event.ctrlKey || event.metaKey) return;
  if (step && options.length) {
    const count = showAll ? options.length : Math.min(options.length, SHOWN);
    chosen = chosen < 0 && step < 0 ? count - 1 : (chosen + step + count) % count;
    drawOptions();
  } else if (event.key === "Enter") {
    if (!event.repeat) chosen >= 0 ? answer(options[chosen]) : onward();
  } else if (event.key === "Escape") search("");
  else if (empty && event.key === "ArrowLeft") go(at - 1);
  else if (empty && event.key === "ArrowRight") onward();
  else return;
  event.preventDefault();
});
document.addEventListener("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "s") {
    event.preventDefault();
    if (!$("save").disabled) save();
  } else if (event.key === "ArrowLeft" && event.target === $("finish")) go(at - 1);
});
$("hello").addEventListener("submit", (event) => {
  event.preventDefault();
  keep(LABELER, (labeler = $("labeler").value.trim()));
  go(at);
});
$("place").addEventListener("change", () => go(Math.min(Math.trunc(Number($("place").value)), rows.length) - 1));
const clicks = {
  who: () => { $("labeler").value = labeler; labeler = null; go(at); },
  back: () => go(at - 1),
  review: () => go(at - 1),
  next: onward,
  new: () => { search(`+${$("query").value.replace(/^\+/, "")}`); $("query").focus(); },
  unsure: () => answer({ label: sheet.gap }),
  all: () => { showAll = true; drawOptions(); },
  save,
  finish: save,
};
for (const [id, action] of Object.entries(clicks)) $(id).addEventListener("click", action);
window.addEventListener("beforeunload", (event) => {
  if (unsaved && !$("forgets").hidden) event.preventDefault();
});
go(firstOpen());
