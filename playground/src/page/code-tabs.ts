// The tabs of generated code.
import { TARGETS, type Target } from "../protocol.ts";
import { CodeViewer } from "./editors.ts";
import { byId, setText } from "./elements.ts";

const viewer = new CodeViewer(byId("code"));
let selected: Target = TARGETS[0];
let shown: Record<Target, string> | string = "";

function select(target: Target): void {
  selected = target;
  for (const other of TARGETS) {
    Object.assign(byId(`tab-${other}`), {
      ariaSelected: String(other === target),
      tabIndex: other === target ? 0 : -1,
    });
  }
  byId("code").setAttribute("aria-labelledby", `tab-${target}`);
  viewer.show(target, typeof shown === "string" ? `// ${shown}` : shown[target]);
}

/** Shows each target's code, or one remark in place of all. */
export function showCode(code: Record<Target, string> | string): void {
  shown = code;
  select(selected);
}

export const hasCode = (): boolean => typeof shown !== "string";

byId("enlarge").addEventListener("click", () => {
  setText("enlarge", document.querySelector("main")!.classList.toggle("reading") ? "Shrink" : "Enlarge");
});

for (const [index, target] of TARGETS.entries()) {
  const tab = byId(`tab-${target}`);
  tab.addEventListener("click", () => select(target));
  tab.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: index - 1, ArrowRight: (index + 1) % TARGETS.length, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    select(TARGETS.at(next)!);
    byId(`tab-${selected}`).focus();
  });
}
