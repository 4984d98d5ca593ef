from lomt_jax.cli import main

main()
