from zuno_cli.main import main

main()
