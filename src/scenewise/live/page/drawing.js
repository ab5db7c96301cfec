// The two canvases: the picture with its prior and boxes, and the belief about the place over time.

const INK = "#101218";
const MARK = "#ffdc60";
const DIMMEST = 0.5; // so that what the prior rules out can still be watched

export function drawPicture(canvas, image, reading, classes) {
  // Drawn at the size shown, so that tags read the same on a phone and over a small video.
  const scale = Math.min(canvas.clientWidth / image.width, (0.72 * innerHeight) / image.height) || 1;
  const [width, height] = [image.width * scale, image.height * scale];
  const [across, down] = [width, height].map((side) => Math.max(1, Math.round(side * devicePixelRatio)));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = canvas.getContext("2d");
  pen.setTransform(across / width, 0, 0, down / height, 0, 0);
  pen.drawImage(image, 0, 0, width, height);
  if (reading.prior?.side) drawPrior(pen, reading.prior, width, height);

  // The best box is drawn last and so lies on top, and no outline crosses a tag.
  const boxes = reading.boxes
    .map(([x0, y0, x1, y1, score, id]) => ({
      edges: [x0 * width, y0 * height, (x1 - x0) * width, (y1 - y0) * height],
      score,
      ...classes[id],
    }))
    .sort((one, other) => one.score - other.score);
  pen.lineWidth = 2;
  for (const { edges, colour } of boxes) {
    pen.strokeStyle = colour;
    pen.strokeRect(...edges);
  }
  pen.font = `${width < 500 ? 11 : 13}px system-ui, sans-serif`;
  pen.textBaseline = "middle";
  for (const { edges: [x, y], score, name, colour } of boxes) {
    const text = `${name} ${score.toFixed(2)}`;
    const length = pen.measureText(text).width + 8;
    const [left, top] = [Math.max(0, Math.min(x - 1, width - length)), Math.max(0, y - 17)];
    pen.fillStyle = colour;
    pen.fillRect(left, top, length, 17);
    pen.fillStyle = INK;
    pen.fillText(text, left + 4, top + 9);
  }
}

function drawPrior(pen, { rows, side }, width, height) {
  const shade = pen.createLinearGradient(0, 0, 0, height);
  rows.forEach((share, row) => {
    shade.addColorStop((row + 0.5) / rows.length, `rgba(0, 0, 0, ${(1 - DIMMEST) * (1 - share)})`);
  });
  pen.fillStyle = shade;
  pen.fillRect(0, 0, width, height);

  // The prior says nothing of the horizontal position, so the square stands at the edge, out of the way.
  const length = side * Math.sqrt(width * height);
  const middle = ((rows.indexOf(Math.max(...rows)) + 0.5) / rows.length) * height;
  pen.save();
  pen.setLineDash([5, 4]);
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 1.5 });
  pen.strokeRect(6, middle - length / 2, length, length);
  pen.restore();
}

// Each known place's probability, and last that of an unknown one.
export function shares({ probabilities, unknown }) {
  return [...probabilities.map((share) => share * (1 - unknown)), unknown];
}

export function drawBeliefs(canvas, beliefs, seconds) {
  const now = beliefs.at(-1).time;
  Object.assign(canvas, { width: 480, height: shares(beliefs[0]).length });
  const pen = canvas.getContext("2d");
  const column = (time) => Math.round(canvas.width * (1 - (now - time) / seconds));
  pen.fillStyle = MARK;
  beliefs.forEach((belief, index) => {
    // A belief reaches back to the one before it, but not across an interruption.
    const left = column(Math.max(beliefs[index - 1]?.time ?? belief.time - 0.25, belief.time - 2));
    shares(belief).forEach((share, row) => {
      pen.globalAlpha = share;
      if (share > 0.004) pen.fillRect(left, row, column(belief.time) - left, 1);
    });
  });
}
