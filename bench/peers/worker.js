// An echo in workerd, which takes and gives the same JSON as the floor.
export default {
  /** @param {Request} request */
  async fetch(request) {
    const { message } = await request.json();
    return Response.json({ taskId: crypto.randomUUID(), state: "COMPLETED", data: message });
  },
};
