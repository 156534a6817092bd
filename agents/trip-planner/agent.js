import { agent, config, mesh, output, Stop } from "skep";

/**
 * Compares the weather in some cities, asks where to go, and books the trip.
 * @param {string} cities The candidates, separated by commas.
 * @param {import("skep").Task} task
 */
async function plan(cities, task) {
  const candidates = cities.split(",").map((city) => city.trim());

  // After a question the skill runs again from the top, with the answer.
  const chosen = candidates.find((city) => city.toLowerCase() === task.answer?.trim().toLowerCase());
  if (chosen) return mesh.call(config.get("booking_agent") ?? "echo", `Book a trip to ${chosen}`);

  // Calls that are awaited together run side by side.
  output.status(`Checking the weather in ${candidates.length} cities`);
  const forecasts = await Promise.all(candidates.map((city) => mesh.call("weather-agent", city)));

  const report = forecasts.map((forecast) => forecast.text).join("\n");
  throw Stop.ask(`${report}\nWhere shall I book: ${candidates.join(" or ")}?`);
}

export default agent("Plans a trip with the help of other agents", { skills: [plan] });
