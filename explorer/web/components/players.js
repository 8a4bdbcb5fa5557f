/** @import { Media } from "../lib/types.js" */
import { fill, h, watchVisibility, whenVisible } from "../lib/dom.js";
import { exactDuration, formatClock } from "../lib/format.js";
import { nearby, onRenewal } from "../lib/urls.js";
import { icon } from "./icons.js";

/**
 * Gives a player its source only while it is in view or playing, since each one holds a connection and a
 * decoder. Its position survives that, and a renewal of its URL.
 * @param {HTMLMediaElement} player
 * @param {HTMLElement} frame What is watched, since a player without controls may have no box.
 * @param {Media} media
 * @param {AbortSignal} signal
 */
export function attachSource(player, frame, media, signal) {
  let position = 0;

  function load() {
    player.src = nearby(media.url);
    player.currentTime = position;
  }
  function unload() {
    if (!player.hasAttribute("src")) return;
    position = player.currentTime;
    player.defaultPlaybackRate = player.playbackRate;
    player.removeAttribute("src");
    player.load();
  }

  watchVisibility(frame, signal, (inView) => {
    if (inView && !player.hasAttribute("src")) load();
    else if (!inView && player.paused) unload();
  });
  onRenewal(media, () => {
    if (!player.hasAttribute("src")) return;
    const wasPlaying = !player.paused;
    unload();
    load();
    if (wasPlaying) play(player);
  });
  signal.addEventListener("abort", unload);
  player.addEventListener("play", () => {
    for (const other of document.querySelectorAll("audio, video"))
      if (other !== player && other instanceof HTMLMediaElement) other.pause();
  });
}

/**
 * A browser refuses sound before the first click on a page, and then a video starts muted.
 * @param {HTMLMediaElement} player
 */
export function play(player) {
  player.play().catch((error) => {
    if (error.name !== "NotAllowedError" || player.muted || player instanceof HTMLAudioElement) return;
    player.muted = true;
    play(player);
  });
}

/**
 * A video's poster under a play button. Where the server makes none, the browser shows the first frame. Its controls
 * appear once it plays.
 * @param {Media} media
 * @param {{ signal: AbortSignal, onerror: () => void, still?: boolean }} options A still has no button, for use inside a link.
 */
export function videoPlayer(media, { signal, onerror, still }) {
  const duration = h("span", { class: "duration" });
  /** @param {number} seconds */
  function drawDuration(seconds) {
    fill(duration, formatClock(seconds));
    duration.title = exactDuration(seconds);
  }
  if (media.duration != null) drawDuration(media.duration);
  /** @type {HTMLVideoElement} */
  const video = h("video", {
    preload: media.thumbnailUrl && media.duration != null ? "none" : "metadata",
    playsinline: true,
    onerror,
    onloadedmetadata: () => drawDuration(media.duration ?? video.duration),
  });
  const disc = h("span", { class: "play-disc" }, icon("play"));
  const cover = still
    ? h("span", { class: "video-cover" }, disc, duration)
    : h("button", { class: "video-cover", "aria-label": "Play video", onclick: start }, disc, duration);
  const frame = h("div", { class: "video-frame" }, video, cover);
  if (media.thumbnailUrl) whenVisible(frame, signal, () => showPoster(video, media));

  function start() {
    cover.remove();
    video.controls = true;
    video.focus({ preventScroll: true });
    play(video);
  }

  attachSource(video, frame, media, signal);
  return frame;
}

/**
 * Loads the poster first, since a player says nothing of one that fails.
 * @param {HTMLVideoElement} video
 * @param {Media} media
 */
function showPoster(video, media) {
  const src = nearby(media.tileUrl ?? media.thumbnailUrl);
  h("img", { src, onload: () => (video.poster = src), onerror: () => (video.preload = "metadata") });
}

/**
 * An audio player that fits a cell, which the browser's own does not.
 * @param {Media} media
 * @param {{ signal: AbortSignal, onerror: () => void }} options
 */
export function audioPlayer(media, { signal, onerror }) {
  const audio = h("audio", {
    preload: "metadata",
    onerror,
    onplay: drawToggle,
    onpause: drawToggle,
    ontimeupdate: drawPosition,
    ondurationchange: drawPosition,
  });
  const toggle = h("button", { class: "audio-toggle", onclick: () => (audio.paused ? play(audio) : audio.pause()) });
  const slider = h("input", { type: "range", min: 0, max: 1, step: 0.01, value: 0, "aria-label": "Position", oninput: seek });
  const title = media.duration != null && exactDuration(media.duration);
  const clock = h("span", { class: "audio-clock", title }, formatClock(media.duration ?? NaN));

  function drawToggle() {
    toggle.ariaLabel = audio.paused ? "Play audio" : "Pause audio";
    fill(toggle, icon(audio.paused ? "play" : "pause"));
  }
  function drawPosition() {
    if (!Number.isFinite(audio.duration)) return;
    slider.valueAsNumber = audio.currentTime / (audio.duration || 1);
    slider.style.setProperty("--played", `${100 * slider.valueAsNumber}%`);
    fill(clock, formatClock(audio.currentTime || audio.duration));
  }
  function seek() {
    if (Number.isFinite(audio.duration)) audio.currentTime = slider.valueAsNumber * audio.duration;
  }

  const frame = h("div", { class: "audio-player" }, audio, toggle, slider, clock);
  drawToggle();
  attachSource(audio, frame, media, signal);
  return frame;
}
