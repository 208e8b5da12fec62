// Three pulses for medium priority, two for low, and a falling pair for a technical fault.
const PITCHES_HZ = { medium: [660, 660, 660], low: [523, 523], technical: [440, 330] };
const KINDS = Object.keys(PITCHES_HZ); // most urgent first
const CHIME_MS = 1000;
const REST_MS = 5000; // so that a burst of alarms is one chime, unless a worse one comes
const REPEAT_MS = 20000;
const audio = new AudioContext();
const button = document.querySelector("#sound");
let sounded = new Set();
let last = { at: -Infinity, urgency: 0 };

// Call it often, with everything that wants a sound now.
export function ring(sounds) {
  const sinceMs = performance.now() - last.at;
  sounded = new Set([...sounded].filter((key) => key in sounds));
  const due = Object.keys(sounds).filter((key) => !sounded.has(key) || (sounds[key].repeats && sinceMs > REPEAT_MS));
  const urgency = KINDS.findIndex((kind) => due.some((key) => sounds[key].kind === kind));
  if (urgency < 0 || audio.state !== "running") return;
  if (sinceMs < (urgency < last.urgency ? CHIME_MS : REST_MS)) return;
  play(KINDS[urgency]);
  sounded = new Set(Object.keys(sounds));
  last = { at: performance.now(), urgency };
}

function play(kind) {
  PITCHES_HZ[kind].forEach((frequency, index) => {
    const start = audio.currentTime + 0.3 * index;
    const tone = new OscillatorNode(audio, { type: "triangle", frequency });
    const level = new GainNode(audio, { gain: 0 });
    level.gain.setTargetAtTime(0.5, start, 0.01);
    level.gain.setTargetAtTime(0, start + 0.17, 0.015);
    tone.connect(level).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.28);
  });
}

// Browsers stay silent until the page has been touched, so the page says when it is.
function showState() {
  const on = audio.state === "running";
  button.classList.toggle("off", !on);
  button.textContent = on ? "Test sound" : "Sound OFF: tap";
}

audio.onstatechange = showState;
// On click, not on press: the header may change size, and must not move a button under a finger.
for (const gesture of ["click", "keydown"]) addEventListener(gesture, () => audio.resume());
button.onclick = (event) => {
  if (event.detail) button.blur(); // so that Tab goes to an alarm
  audio.resume().then(() => play("low"));
};
showState();
