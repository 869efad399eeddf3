// vitest's own JSON report lacks the observed and expected values.
import probe from "./session.cjs";

const session = globalThis[Symbol.for("loopctl.session")];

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

export default class Reporter {
  // From vitest 3 on.
  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  onFinished(files = [], errors = []) {
    if (this.isDone) return;
    this.isDone = true;
    for (const file of files) record(file, file, []);
    for (const error of errors) {
      const module = error.VITEST_TEST_PATH ?? "";
      session.write({ module, name: "(unhandled error)", status: "fail", ...describe(error, module) });
    }
    session.write({ end: "finished" });
  }
}
