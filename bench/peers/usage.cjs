// Loaded before a command: prints the CPU time and peak memory of its process as it ends.
process.on('exit', () => require('node:fs').writeSync(2, `\n${JSON.stringify(process.resourceUsage())}`));
