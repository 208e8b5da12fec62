// Three pulses for medium priority, two for low, and a falling pair for a technical fault.
const PITCHES_HZ = { medium: [660, 660, 660], low: [523, 523], technical: [440, 330] };
const audio = new AudioContext();
const button = document.querySelector("#sound");

export function play(kind) {
  if (audio.state !== "running") return;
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
button.onclick = () => audio.resume().then(() => play("low"));
showState();
