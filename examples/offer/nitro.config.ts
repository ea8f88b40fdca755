import { defineConfig } from "nitro";

export default defineConfig({
  modules: ["workflow/nitro"],
  plugins: ["./src/recover.ts"],
  routes: { "/**": "./src/app.ts" },
});
