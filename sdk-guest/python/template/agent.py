from skep import Agent

agent = Agent("Greets people")


@agent.skill
def greet(name: str) -> str:
    """Greets someone by name."""
    return f"Hello, {name}!"
