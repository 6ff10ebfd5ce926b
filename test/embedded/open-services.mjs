// A stub command: opens the services, prints them, and closes them on a signal or at the end of standard input.
const { openServices } = await import(process.argv[2]);

const services = await openServices({ ...JSON.parse(process.argv[3]), log: console.error });
const close = () => services.close().then(() => process.stdin.destroy());
process.on('SIGINT', close).on('SIGTERM', close);
process.stdin.on('end', close).resume();
console.log(JSON.stringify(services));
