// vitest's own JSON report lacks the observed and expected values.
import probe from "./session.cjs";

const session = globalThis[Symbol.for("loopctl.session")];
const MOST_LOADED = 1000;

function describe(error, module) {
  const words = [`${error.name ?? "Error"}: ${error.message}`];
  if (error.diff && /…|\n/.test(error.message + error.actual + error.expected)) words.push(error.diff);
  for (let cause = error.cause, depth = 0; cause && depth < 5; cause = cause.cause, depth++) {
    words.push(`Caused by: ${cause.message === undefined ? JSON.stringify(cause) : `${cause.name}: ${cause.message}`}`);
  }
  const frames = error.stacks?.map((frame) => [frame.file, frame.line]).reverse() ?? probe.describe(error.stack).frames;
  if (error.loc?.file) frames.push([error.loc.file, error.loc.line]);
  return { message: words.join("\n").slice(0, 24000), frames: [[module, null], ...frames] };
}

function record(task, file, titles, inherited) {
  const module = file.filepath;
  const error = task.result?.errors?.[0];
  if (task.tasks) {
    if (error) session.write({ module, status: "broken", ...describe(error, module) });
    for (const child of task.tasks) record(child, file, [...titles, child.name], error ?? inherited);
    return;
  }
  const name = [file.projectName, ...titles].filter(Boolean).join(" > ");
  const state = task.result?.state;
  const isSkipped = ["skip", "todo"].includes(task.mode) || (state === "skip" && !inherited);
  const status = state === "pass" ? "pass" : state !== "fail" && isSkipped ? "skip" : "fail";
  session.write({ module, name, status, ...(error && status === "fail" ? describe(error, module) : {}) });
}

// A name may start with its project's, which vitest's own filter does not see.
function patternOf(name) {
  const [first, ...rest] = name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").split(" > ");
  return `${(rest.length ? rest : [first]).join("(?: | > )")}$`;
}

// Filters on the command line would add to the user's, and so could only widen the run.
function select(vitest, selection) {
  const { sequence, testNamePattern } = vitest.config;
  sequence.sequencer = class extends sequence.sequencer {
    async sort(specs) {
      return (await super.sort(specs)).filter((spec) => selection.has(spec.moduleId ?? spec[1]));
    }
  };
  const names = [...selection.values()];
  if (!testNamePattern && names.every(Boolean)) {
    vitest.configOverride.testNamePattern = new RegExp(names.flat().map(patternOf).join("|"));
  }
}

export default class Reporter {
  onInit(vitest) {
    if (session.selection) select(vitest, session.selection);
    // From vitest 4.1 on, it lists what each test file has loaded only if it is asked to.
    for (const project of vitest.projects ?? []) {
      const listing = project.config?.experimental?.importDurations;
      if (listing?.limit === 0) listing.limit = MOST_LOADED;
    }
  }

  // From vitest 3 on.
  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  onFinished(files = [], errors = []) {
    if (this.isDone) return;
    this.isDone = true;
    for (const file of files) {
      if (session.selection?.has(file.filepath) ?? true) record(file, file, []);
      // From vitest 3.2 on.
      session.write({ loaded: Object.keys(file.importDurations ?? {}).filter((it) => !it.includes("/node_modules/")) });
    }
    for (const error of errors) {
      const module = error.VITEST_TEST_PATH ?? "";
      session.write({ module, name: "(unhandled error)", status: "fail", ...describe(error, module) });
    }
    session.write({ end: "finished" });
  }
}
