from blindfair_services.cli import main

main()
