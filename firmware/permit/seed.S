/* The seed of the device's key, which is given when the image is built. */
	.section .rodata.device_seed, "a"
	.globl device_seed
device_seed:
	.incbin SEED_FILE
