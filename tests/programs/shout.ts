// AssemblyScript. Reads all of standard input and writes it back in capitals.
const buffer = new ArrayBuffer(1 << 20);
let length = 0;
for (let count = 1; count > 0; length += count) count = process.stdin.read(buffer, length);
process.stdout.write(String.UTF8.decode(buffer.slice(0, length)).toUpperCase());
