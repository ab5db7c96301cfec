// Sends this browser's camera, one frame at a time, so that frames never queue.

const LONGEST_SIDE = 960;
const SHORTEST_STEP = 1000 / 30;
const TROUBLES = {
  NotAllowedError: "the browser was not allowed to use it",
  NotFoundError: "none was found",
  NotReadableError: "another program may be using it",
};

// Runs until `wanted()` is false, and throws an Error that says why if it cannot.
export async function sendCamera(send, wanted) {
  if (!navigator.mediaDevices) throw new Error("browsers share one only with localhost or over HTTPS");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } }).catch((error) => {
    throw new Error(TROUBLES[error.name] ?? error.message);
  });
  try {
    const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true, srcObject: stream });
    const canvas = document.createElement("canvas");
    await video.play();
    while (wanted()) {
      if (!stream.active) throw new Error("it was disconnected");
      const step = new Promise((resolve) => setTimeout(resolve, SHORTEST_STEP));
      const scale = Math.min(1, LONGEST_SIDE / Math.max(video.videoWidth, video.videoHeight));
      Object.assign(canvas, { width: video.videoWidth * scale, height: video.videoHeight * scale });
      canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
      const jpeg = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.85));
      if (jpeg) await send(jpeg);
      await step;
    }
  } finally {
    stream.getTracks().forEach((track) => track.stop());
  }
}
