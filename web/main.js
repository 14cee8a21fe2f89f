// The report's entry point. Each change of state builds a model, which every view then renders.
import { Controls } from "./controls.js";
import { detailsUpdater } from "./details.js";
import { findingsUpdater } from "./findings.js";
import { Flame } from "./flame.js";
import { framesSwitchUpdater } from "./frames_switch.js";
import { FunctionTable } from "./function_table.js";
import { showHeader } from "./header.js";
import { connectKeys } from "./keyboard.js";
import { layoutUpdater } from "./layout.js";
import { memoryPainter } from "./memory.js";
import { modelBuilder } from "./model.js";
import { readProfile } from "./profile.js";
import { Store } from "./state.js";
import { StateLegend } from "./states.js";
import { Strip } from "./strip.js";
import { SummaryTables } from "./summary_tables.js";
import { TimelineView } from "./timeline.js";

const profile = readProfile();
const store = new Store(profile, render);
const modelOf = modelBuilder(profile);
const first = modelOf(store.state);
const controls = new Controls(store, profile);
const stateLegend = profile.states.length ? new StateLegend(store, profile) : undefined;
const strip = new Strip(store, first);
const timeline = profile.timeline && new TimelineView(store, first, profile.timeline);
const flame = new Flame(store, first);
const table = new FunctionTable(store, first);
const summaries = profile.summaries.length ? new SummaryTables(store, first) : undefined;
const paintMemory = memoryPainter(profile.memory, profile.sides[0].startNs);
const showDetails = detailsUpdater(store);
const showSelection = layoutUpdater(store);
const showFrames = framesSwitchUpdater(store);
const showFindings = findingsUpdater(store, profile);

function render() {
  const model = modelOf(store.state);
  document.documentElement.dataset.theme = store.isDark() ? "dark" : "light";
  controls.update(model);
  showFrames(model);
  stateLegend?.update(model);
  showFindings(model);
  strip.update(model);
  paintMemory(model.state);
  timeline?.update(model);
  flame.update(model);
  summaries?.update(model);
  showDetails(model, table.update(model));
  showSelection();
}

showHeader(profile);
connectKeys(store, flame);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
render();
requestAnimationFrame(() => setTimeout(() => performance.mark("interactive")));
