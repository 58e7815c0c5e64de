// The picture that a program is given: a drawn one, or the user's.
import type { Picture } from "../protocol.ts";

export type Original = HTMLImageElement | HTMLCanvasElement;

function blank(width: number, height: number): CanvasRenderingContext2D {
  return Object.assign(document.createElement("canvas"), { width, height }).getContext("2d")!;
}

/** Hills under a low sun. */
export function drawLandscape(): Original {
  const [width, height] = [768, 512];
  const pen = blank(width, height);
  const sky = pen.createLinearGradient(0, 0, 0, 330);
  sky.addColorStop(0, "#3b4a9e");
  sky.addColorStop(0.6, "#e8789a");
  sky.addColorStop(1, "#ffc48a");
  pen.fillStyle = sky;
  pen.fillRect(0, 0, width, height);
  for (const [ring, colour] of ["#ffffff18", "#ffffff22", "#fff4d6"].entries()) {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(width / 2, 200, 150 - 35 * ring, 0, 2 * Math.PI);
    pen.fill();
  }
  for (const [ridge, colour] of ["#b4679b", "#7a4f93", "#453a78", "#1a1c45"].entries()) {
    const wave = (x: number, length: number): number => (Math.sin(x / length + 2.3 * ridge * length) * length) / 3;
    pen.fillStyle = colour;
    pen.beginPath();
    pen.moveTo(0, height);
    for (let x = 0; x <= width; x += 3) pen.lineTo(x, 275 + 58 * ridge + wave(x, 83) + wave(x, 31) + wave(x, 9));
    pen.lineTo(width, height);
    pen.fill();
  }
  return pen.canvas;
}

/** Rejects if the browser cannot read the file as a picture. */
export async function readPicture(file: File): Promise<Original> {
  const image = new Image();
  image.src = URL.createObjectURL(file);
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return image;
}

/** The picture, shrunk to fit a square of this side if it is larger. */
export function fitted(original: Original, side: number): Picture {
  const scale = Math.min(1, side / Math.max(original.width, original.height));
  const [width, height] = [original.width, original.height].map((extent) => Math.max(1, Math.round(extent * scale)));
  const pen = blank(width, height);
  // On gray, both black and white shapes of a transparent picture keep their outlines.
  pen.fillStyle = "gray";
  pen.fillRect(0, 0, width, height);
  pen.imageSmoothingQuality = "high";
  pen.drawImage(original, 0, 0, width, height);
  return { shape: [height, width], pixels: new Uint32Array(pen.getImageData(0, 0, width, height).data.buffer) };
}
