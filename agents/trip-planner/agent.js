import { agent, config, mesh, output } from "skep";

/**
 * Compares the weather in some cities, asks where to go, and books the trip.
 * @param {string} cities The candidates, separated by commas.
 * @param {import("skep").Task} task
 */
async function plan(cities, task) {
  const candidates = cities.split(",").map((city) => city.trim());

  // Calls that are awaited together run side by side.
  output.status(`Checking the weather in ${candidates.length} cities`);
  const forecasts = await Promise.all(candidates.map((city) => mesh.call("weather-agent", city)));

  const report = forecasts.map((forecast) => forecast.text).join("\n");
  let chosen;
  while (!chosen) {
    // The answer may take days. The task holds no instance meanwhile.
    const answer = await task.ask(`${report}\nWhere shall I book: ${candidates.join(" or ")}?`);
    chosen = candidates.find((city) => city.toLowerCase() === answer.trim().toLowerCase());
  }
  return mesh.call(config.get("booking_agent") ?? "echo", `Book a trip to ${chosen}`);
}

export default agent("Plans a trip with the help of other agents", { skills: [plan] });
