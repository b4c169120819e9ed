from athlete.cli import app

app(prog_name="athlete")
