// A hidden tab's timers ring only at whole steps of its clock.
const { setTimeout: real } = globalThis;
globalThis.setTimeout = (callback, millis = 0, ...args) => {
  const step = globalThis.timerStep, late = step ? step - (Date.now() + millis) % step : 0;
  return real(callback, millis + late, ...args);
};
