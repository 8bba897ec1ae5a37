// Says why there is no result to see yet, and offers the next step.

import { $, write } from "./dom.js";
import { onScene, scene } from "./scene.js";
import { act, state } from "./store.js";

const notice = $("#notice");
let action = null;

function describe({ status, failure, before, hopeless, burst }) {
  const cancel = ["Cancel", "cancel"];
  const work = burst ? "Merging" : "Upscaling";
  if (scene.error) return { kind: "failed", title: "This frame cannot be shown", words: scene.error };
  if (status === "skipped")
    return { title: "This file was passed over", words: failure, action: ["Remove it", "remove"] };
  if (status === "failed") {
    const title = `This ${burst ? "burst could not be merged" : "file could not be upscaled"}`;
    return {
      kind: "failed",
      title,
      words: failure,
      action: hopeless ? ["Remove it", "remove"] : ["Try again", "resume"],
    };
  }
  if (status === "cancelled") return { title: "Cancelled", action: ["Resume", "resume"] };
  if (status === "working" && before)
    return { kind: "busy", title: `${work} ×${state.settings.scale}…`, action: cancel };
  if (status === "working") return { kind: "busy", title: "Reading the file…", action: cancel };
  if (status === "waiting") return { kind: "busy", title: "Waiting for its turn…", action: cancel };
  return scene.loading && !scene.after ? { kind: "busy", title: "Preparing the view…" } : null;
}

$("button", notice).addEventListener("click", () => act("POST", action[1], { item: state.current.id }));

onScene(() => {
  const said = state.current && describe(state.current);
  notice.hidden = !said;
  if (!said) return;
  action = said.action;
  notice.className = `${said.kind ?? ""} ${scene.before ? "over" : ""}`;
  write($("h2", notice), said.title);
  write($("p", notice), said.words ?? "");
  write($("button", notice), action?.[0] ?? "");
  $("button", notice).hidden = !action;
  $("progress", notice).hidden = !state.current.progress;
  $("progress", notice).value = state.current.progress ?? 0;
});
