import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import react from '@vitejs/plugin-react';
import { defineConfig, type Plugin } from 'vite';

/** Vite lists the licences of bundled code, but not that of a font. */
const fontLicence: Plugin = {
  name: 'font-licence',
  generateBundle() {
    const source = readFileSync(createRequire(import.meta.url).resolve('@fontsource-variable/inter/LICENSE'));
    this.emitFile({ type: 'asset', fileName: 'font-license.txt', source });
  },
};

export default defineConfig({
  plugins: [react(), fontLicence],
  build: {
    // The content security policy allows no data: URL.
    assetsInlineLimit: 0,
    // The first browser versions with light-dark(). The theme switch breaks if it is transpiled.
    cssTarget: ['chrome123', 'firefox120', 'safari17.5'],
    rolldownOptions: { output: { codeSplitting: { groups: [{ name: 'react', test: /node_modules.react-dom/ }] } } },
    license: { fileName: 'licenses.txt' },
  },
  server: { proxy: { '/api/v1': process.env.SPANLEDGER_URL ?? 'http://127.0.0.1:8480' } },
});
