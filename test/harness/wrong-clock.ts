/** The environment for a process whose `Date` is out by `shiftMs`, and by two more hours after each SIGUSR2. */
export function wrongClock(shiftMs: number) {
  const script = `
    let shift = ${shiftMs};
    process.on('SIGUSR2', () => (shift += 7_200_000));
    const Real = Date;
    const now = () => Real.now() + shift;
    globalThis.Date = new Proxy(Real, {
      construct: (_, args, target) => Reflect.construct(Real, args.length > 0 ? args : [now()], target),
      get: (_, key) => (key === 'now' ? now : Real[key]),
    });`;
  return { NODE_OPTIONS: `--import=data:text/javascript;base64,${btoa(script)}` };
}
