"use strict";
const section = document.getElementById("listen");
const examples = JSON.parse(document.getElementById("examples").textContent);
const players = [...section.querySelectorAll("audio")];

// Each menu offers only what the menus before it leave, and keeps its choice where it can.
function chosenExample() {
  let left = examples;
  for (const menu of section.querySelectorAll("select")) {
    const values = [...new Set(left.map((example) => example[menu.id]))];
    const value = values.includes(menu.value) ? menu.value : values[0];
    menu.replaceChildren(...values.map((each) => new Option(each.replace("->", " → "), each)));
    menu.value = value;
    left = left.filter((example) => example[menu.id] === value);
  }
  return left[0];
}

function clipAndState(example, setup, denoising) {
  if (setup === "digital") return [example.digital, "before the call"];
  const clips = example.calls[setup];
  if (clips[denoising]) return [clips[denoising], `denoising ${denoising}`];
  if (clips.not_available) return [clips.not_available, "no switch"];
  return [null, Object.keys(clips).length ? `not recorded with denoising ${denoising}` : "not recorded"];
}

function show(event) {
  const example = chosenExample();
  const denoising = section.querySelector("input:checked").value;
  document.getElementById("source").textContent = example.source_id;
  document.getElementById("said").textContent = example.text;
  for (const card of section.querySelectorAll("[data-setup]")) {
    const [clip, state] = clipAndState(example, card.dataset.setup, denoising);
    card.querySelector(".state").textContent = state;
    card.querySelector(".figures").textContent = clip?.figures ?? "";
    card.querySelector(".heard").textContent = clip?.transcript ?? "";
    const player = card.querySelector("audio");
    player.hidden = !clip;
    if (!clip) {
      player.pause();
    } else if (player.getAttribute("src") !== clip.file) {
      // Switching denoising while a clip plays carries on from the same moment.
      const carryOn = !player.paused && event?.target.name === "denoising";
      const moment = player.currentTime;
      player.src = clip.file;
      if (carryOn) {
        player.currentTime = moment;
        player.play().catch(() => {});
      }
    }
  }
}

for (const player of players) {
  player.addEventListener("play", () => players.forEach((other) => other !== player && other.pause()));
  player.addEventListener("error", () => {
    player.parentElement.querySelector(".figures").textContent = "Keep the clips folder beside this page.";
  });
}
section.addEventListener("change", show);
show();
