// Asks for the newest frame, shows it, and asks again. Names come from users' files: set them only as text.

import { sendCamera } from "./camera.js";
import { drawBeliefs, drawPicture, shares } from "./drawing.js";

const STATES = {
  waiting: "Waiting",
  live: "Live",
  interrupted: "Interrupted",
  ended: "Ended",
  failed: "Error",
  gone: "Disconnected",
};
const MISSES = 5; // failed requests in a row, after which the program counts as gone
const LEAD = 0.1; // by which another class must be likelier before the prior turns to it

const $ = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const titled = ({ name, model }) => (model ? `${name} (${model})` : name);
const token = new URLSearchParams(location.search).get("token") ?? "";

let setup;
let beliefs = [];
let likeliest = -1;
let switching = 0;
let switchedAt = 0;
let filming = null;
let cameraTrouble = "";

async function ask(path, query = {}, body = undefined) {
  const address = `${path}?${new URLSearchParams({ ...query, token })}`;
  const response = await fetch(address, { method: body ? "PUT" : "GET", body, signal: AbortSignal.timeout(15000) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

function build() {
  write("source", setup.source);
  $("camera").hidden = !setup.browser;
  $("objects").hidden = $("switch").hidden = !setup.classes.length;
  likeliest = setup.classes.findIndex((kind) => kind.prior);
  $("prior-choice").hidden = likeliest < 0;
  setup.classes.forEach((kind, id) => {
    const fill = make("span");
    fill.style.background = kind.colour;
    const name = make("span", { className: "name", title: titled(kind) }, titled(kind));
    const cells = [name, make("span", { className: "bar" }, fill), make("span", { className: "value" })];
    $("presence").append(make("li", {}, ...cells));
    if (kind.prior) $("prior").append(new Option(titled(kind), id));
  });
  if (setup.places) {
    const names = [...setup.places, "(unknown)"];
    $("places").hidden = false;
    $("place-names").append(...names.map((name) => make("li", { title: name }, name)));
    $("beliefs").style.setProperty("--rows", names.length);
  }
}

function showState(state, message) {
  document.body.dataset.state = state;
  write("state", STATES[state]);
  const invitation = setup?.browser && state === "waiting" && !filming ? "Press “Start the camera” to begin." : "";
  const isOver = ["ended", "failed", "gone"].includes(state);
  const text = state === "failed" ? `Error: ${message}` : (!isOver && cameraTrouble) || message || invitation;
  write("message", text);
  $("message").hidden = !text;
  $("message").classList.toggle("trouble", text === cameraTrouble);
  $("context").disabled = $("camera").disabled = isOver;
  $("prior").disabled = isOver || !$("context").checked;
  if (isOver) filming = null;
  return isOver;
}

function caption({ context, prior, unfamiliar }) {
  if (!setup.classes.length) return "";
  if (!context) return "Context is off: the detector decides alone.";
  const lines = [];
  if (prior) {
    const name = titled(setup.classes[prior.class]);
    lines.push(
      prior.side
        ? `The scene expects “${name}” in the bright band, about as large as the dashed square.`
        : `There were too few examples of “${name}” to learn where it is.`,
    );
  }
  const quoted = (files) => files.map((file) => `“${file}”`).join(" or ");
  if (unfamiliar.length) {
    lines.push(`This scene is unlike those that the model ${quoted(unfamiliar)} learned from, so its gist is not used.`);
  }
  if (setup.unhelped.length) {
    lines.push(`In training, context did not help the model ${quoted(setup.unhelped)}, so it rescores none of its boxes.`);
  }
  return lines.join(" ");
}

function showPresence(presence) {
  presence.forEach((share, id) => {
    const [, bar, value] = $("presence").children[id].children;
    bar.firstChild.style.width = value.textContent = percent(share);
    if (setup.classes[id].prior && share > presence[likeliest] + LEAD) likeliest = id;
  });
}

function showPlace(belief, news) {
  const all = shares(belief);
  const row = belief.unknown > 0.5 ? all.length - 1 : setup.places.indexOf(belief.label);
  const name = belief.unknown > 0.5 ? "An unknown place" : belief.label;
  write("place", `${name}, ${percent(all[row])}${belief.category === null ? "" : ` · category: ${belief.category}`}`);
  [...$("place-names").children].forEach((item, index) => item.classList.toggle("current", index === row));
  if (news.length) {
    beliefs = [...beliefs, ...news].filter(({ time }) => time > news.at(-1).time - setup.history);
    const seconds = Math.min(setup.history, 15 * (1 + Math.floor((beliefs.at(-1).time - beliefs[0].time) / 15)));
    drawBeliefs($("beliefs"), beliefs, seconds);
    write("oldest", `${seconds} s ago`);
  }
}

async function show(facts, jpeg) {
  const { reading } = facts;
  if (!reading) return;
  const image = await createImageBitmap(new Blob([jpeg], { type: "image/jpeg" }));
  $("picture").hidden = false;
  $("blank").hidden = true;
  drawPicture($("picture"), image, reading, setup.classes);
  image.close();
  showPresence(reading.presence);
  if (reading.belief) showPlace(reading.belief, facts.beliefs);
  write("caption", caption(reading));
  const rate = facts.state === "live" ? `${facts.rate.toFixed(1)} frames a second · ` : "";
  write("pace", `${rate}${facts.analysed} analysed · ${facts.dropped} dropped to keep up`);
}

async function step(after) {
  if (!setup) {
    setup = await (await ask("setup")).json();
    build();
  }
  const askedAt = performance.now();
  const prior = $("prior").value === "auto" ? likeliest : $("prior").value;
  const response = await ask("frame", { after, prior, since: beliefs.at(-1)?.time ?? -1 });
  const bytes = new Uint8Array(await response.arrayBuffer());
  const end = bytes.indexOf(10);
  const facts = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  // Another page may have moved the switch, but an answer from before this page did so is out of date.
  if (!switching && askedAt > switchedAt) $("context").checked = facts.context;
  await show(facts, bytes.subarray(end + 1));
  return facts;
}

async function watch() {
  for (let after = -1, misses = 0; misses < MISSES; ) {
    try {
      const { count, state, message } = await step(after);
      if (showState(state, message)) return;
      [after, misses] = [count, 0];
    } catch (error) {
      console.warn(error);
      showState("interrupted", "scenewise does not answer.");
      await new Promise((resolve) => setTimeout(resolve, 200 * ++misses));
    }
  }
  showState("gone", "scenewise has stopped, or cannot be reached. Start it again, and reload this page.");
}

$("context").addEventListener("change", async () => {
  switching++;
  await ask("context", {}, $("context").checked ? "on" : "off").catch(console.warn);
  switching--;
  switchedAt = performance.now();
});

const sender = Math.random().toString(36).slice(2);
$("camera").addEventListener("click", async () => {
  const mine = (filming = filming ? null : Symbol());
  cameraTrouble = "";
  write("camera", mine ? "Stop the camera" : "Start the camera");
  if (!mine) return;
  try {
    await sendCamera((jpeg) => ask("camera", { sender }, jpeg), () => filming === mine);
  } catch (error) {
    if (filming !== mine) return;
    [filming, cameraTrouble] = [null, `The camera cannot be used: ${error.message}.`];
    write("camera", "Start the camera");
  }
});

watch();
